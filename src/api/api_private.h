// What lies behind halo.h's two handles, and how each of its calls is run.
#pragma once

#include "api/splitting.h"
#include "halo.h"
#include "halo/engine.h"
#include "halo/needs.h"

#define REFUSE(...) error_set(error, STATUS_BAD_INPUT, __VA_ARGS__)

struct Halo {
    Machine machine;
    Decomposition split;
    EngineSettings settings;
    TransportKind transport;
    int64_t shell[AXES];
    Choice splits;
    bool allows_graphs;
    Device *device;
    Event *handover; // from the caller's stream to the lanes
    HaloSet *sets;   // a list
    bool busy;       // in a call
    Error failure;   // after a fatal(), the answer to every later call
};

struct HaloSet {
    Kernels kernels; // first, so that a Kernels * is a HaloSet *
    Halo *halo;
    HaloSet *next;
    HaloPlan *plan;
    Engine *engine;
    HaloPlan *reverse_plan; // these two are NULL until the first halo_accumulate
    Engine *reverse;
    int untyped;              // an array that cannot be added, or -1
    void *former[MAX_ARRAYS]; // the arrays before the last halo_rebind, which need no new check
    bool begun, rebound;
    Choice splits;
    Event *done; // with the latest call's work
    Splitting splitting;
    HaloKernel *kernel; // of the latest step
    void *user;
    HaloTimes times;
};

// The arguments of any one call.
typedef struct {
    const char *name;
    Halo *halo;
    HaloSet *set;
    void *stream;
    HaloKernel *kernel;
    void *user;
    const MPI_Comm *comm; // NULL: `fortran_comm` is it
    MPI_Fint fortran_comm;
    const HaloOptions *options;
    const HaloArray *arrays;
    int count;
    void *const *data;
    void *out;     // where its result goes
    bool uses_nan; // for what is unknown, and compares it
} Call;

// call.c. Runs the body so that a fatal() comes back as a status, and returns the status.
typedef bool CallBody(Call *call, Error *error);
int call_run(Call call, CallBody *body);

// Refuses a null handle first, and a set whose exchange has, or has not, `begun`.
int call_on_set(Call call, bool begun, CallBody *body);

// options.c. Collective. Fills in a handle that has only its machine.
bool options_apply(Halo *halo, const HaloOptions *given, Error *error);

// arrays.c. Collective. From the call's arrays to their layouts, or the reason why not.
bool arrays_describe(const Call *call, Layout layouts[MAX_ARRAYS], Error *error);
bool array_is_typed(const HaloArray *array);
bool array_is_usable(const Halo *halo, const void *data, Number number,
                     Error *error); // not collective

// sets.c
void set_free(HaloSet *set);
bool set_make_reverse(HaloSet *set, Error *error); // collective

// kernel.c
Kernels callers_kernels(void);
void queue_callers_kernel(HaloSet *set, Lane lane, Box box);

// exchange.c
void queue_accumulate(const Call *call);           // needs the set's reverse engine
void queue_step(const Call *call, bool one_piece); // what halo_step does, but for its trials
