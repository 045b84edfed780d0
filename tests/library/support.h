// What the library's test programs share. They use halo.h as a caller would, but borrow the
// handle's device for memory and copies, so that they also run on the emulated GPU.
#pragma once

#include "api/api_private.h"

#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) ((condition) ? (void)0 : give_up(#condition, __FILE__, __LINE__))
#define OK(call) EXPECT((call) == HALO_OK)

static inline void give_up(const char *what, const char *file, int line) {
    fprintf(stderr, "%s:%d: expected %s; last error: %s\n", file, line, what, halo_error());
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

static inline void report_fatal(const char *text) {
    give_up(text, "fatal", 0);
}

static inline Comm start(int *argc, char ***argv) {
    MPI_Init(argc, argv);
    feenableexcept(FE_INVALID | FE_DIVBYZERO); // the library must not trip a caller's traps
    fatal_set_handler(report_fatal);
    return comm_wrap(MPI_COMM_WORLD);
}

static inline Box box_from(const HaloBox *box) {
    return (Box){{box->low[0], box->low[1], box->low[2]},
                 {box->high[0], box->high[1], box->high[2]}};
}

static inline void note_stream(void *note, const Box *box, void *stream) {
    (void)box;
    *(void **)note = stream;
}

// Where a kernel's work goes on a GPU, real or emulated.
static inline Lane lane_of(Device *device, void *stream) {
    for (Lane lane = LANE_BULK; lane <= LANE_BOUNDARY; lane++) {
        void *own = NULL;
        device->call(device, lane, note_stream, (void *)&own, (Box){0});
        if (own == stream)
            return lane;
    }
    return LANE_CALLER;
}

static inline void wait_for_stream(Device *device) {
    Event *done = device->event_create(device, false);
    EXPECT(device_reaches(device, LANE_CALLER, done, 60));
    device->event_free(device, done);
}
