#include "halo/trace.h"

#include "app/job.h"
#include "util/clock.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Enough to pack, copy out, copy in and unpack every message on its own. More are made if needed.
enum { SPANS_PER_EXCHANGE = 4 * DIRECTIONS + 4 };

enum { CLOCK_READINGS = 8 };

typedef struct {
    Span span;
    bool on_host; // its times are in the span already
    Event *begin, *end;
} Note;

struct Trace {
    Backend *backend;
    int count, capacity;
    Note *notes;
    int open[PHASES]; // the note of each phase's latest span
    int step;
    Event *anchor, *spare_anchor;
    double anchor_time; // when the device reached the anchor, on the host's clock
};

static void reserve(Trace *trace, int capacity) {
    Note *notes = allocate((size_t)capacity, sizeof *notes);
    if (trace->capacity)
        memcpy(notes, trace->notes, (size_t)trace->capacity * sizeof *notes);
    for (int i = trace->capacity; i < capacity; i++) {
        notes[i].begin = trace->backend->event_create(trace->backend, true);
        notes[i].end = trace->backend->event_create(trace->backend, true);
    }
    free(trace->notes);
    trace->notes = notes;
    trace->capacity = capacity;
}

Trace *trace_create(Backend *backend, int exchanges) {
    Trace *trace = allocate(1, sizeof *trace);
    trace->backend = backend;
    trace->anchor = backend->event_create(backend, true);
    trace->spare_anchor = backend->event_create(backend, true);
    reserve(trace, exchanges * SPANS_PER_EXCHANGE);
    return trace;
}

void trace_free(Trace *trace) {
    Backend *backend = trace->backend;
    for (int i = 0; i < trace->capacity; i++) {
        backend->event_free(backend, trace->notes[i].begin);
        backend->event_free(backend, trace->notes[i].end);
    }
    backend->event_free(backend, trace->anchor);
    backend->event_free(backend, trace->spare_anchor);
    free(trace->notes);
    free(trace);
}

static void await(Backend *backend, Event *event) {
    while (!backend->reached(backend, event))
        backend->progress(backend);
}

// An idle lane reaches an event between two readings of the host's clock. The closest pair wins.
void trace_start(Trace *trace) {
    Backend *backend = trace->backend;
    double closest = INFINITY;
    for (int reading = 0; reading < CLOCK_READINGS; reading++) {
        Event *event = trace->spare_anchor;
        const double before = clock_now();
        backend->record(backend, LANE_BULK, event);
        await(backend, event);
        const double gap = clock_now() - before;
        if (gap < closest) {
            closest = gap;
            trace->spare_anchor = trace->anchor;
            trace->anchor = event;
            trace->anchor_time = before + gap / 2;
        }
    }
    trace->count = trace->step = 0;
}

static Note *add_note(Trace *trace, Phase phase, const char *lane, bool on_host) {
    if (trace->count == trace->capacity)
        reserve(trace, trace->capacity + SPANS_PER_EXCHANGE);
    Note *note = &trace->notes[trace->count++];
    note->on_host = on_host;
    note->span = (Span){.rank = job_rank(), .step = trace->step, .phase = phase, .alone = NAN};
    snprintf(note->span.lane, sizeof note->span.lane, "%s", lane);
    return note;
}

void trace_begin(Trace *trace, Lane lane, Phase phase) {
    static const char *const lane_names[LANES] = {"bulk", "boundary", "copy_out", "copy_in"};
    if (!trace)
        return;
    trace->open[phase] = trace->count;
    const Note *note = add_note(trace, phase, lane_names[lane], false);
    trace->backend->record(trace->backend, lane, note->begin);
}

void trace_end(Trace *trace, Lane lane, Phase phase) {
    if (trace)
        trace->backend->record(trace->backend, lane, trace->notes[trace->open[phase]].end);
}

void trace_message_wait(Trace *trace, double begin, double end) {
    if (!trace)
        return;
    Note *note = add_note(trace, PHASE_MESSAGE_WAIT, "mpi", true);
    note->span.begin = begin;
    note->span.end = end;
}

void trace_next_step(Trace *trace) {
    if (trace)
        trace->step++;
}

static double host_time_of(const Trace *trace, Event *event) {
    Backend *backend = trace->backend;
    await(backend, event);
    return trace->anchor_time + backend->seconds_between(backend, trace->anchor, event);
}

Span *trace_collect(Trace *trace, int *count) {
    Span *spans = allocate((size_t)trace->count, sizeof *spans);
    for (int i = 0; i < trace->count; i++) {
        const Note *note = &trace->notes[i];
        spans[i] = note->span;
        if (!note->on_host) {
            spans[i].begin = host_time_of(trace, note->begin);
            spans[i].end = host_time_of(trace, note->end);
        }
    }
    *count = trace->count;
    return spans;
}

static void send_time(double time, int peer, MPI_Comm comm) {
    MPI_CHECK(MPI_Send(&time, 1, MPI_DOUBLE, peer, 0, comm));
}

static double receive_time(int peer, MPI_Comm comm) {
    double time = NAN;
    MPI_CHECK(MPI_Recv(&time, 1, MPI_DOUBLE, peer, 0, comm, MPI_STATUS_IGNORE));
    return time;
}

// Rank 0 asks the time again and again, then sends the offset. The peer read its clock between each
// question and its answer, which bounds the offset from both sides.
static void set_clock_of(int peer, MPI_Comm comm) {
    double least = -INFINITY, most = INFINITY;
    for (int reading = 0; reading < CLOCK_READINGS; reading++) {
        const double asked = clock_now();
        send_time(asked, peer, comm);
        const double theirs = receive_time(peer, comm);
        least = fmax(least, asked - theirs);
        most = fmin(most, clock_now() - theirs);
    }
    const bool same_clock = least <= 0 && most >= 0;
    send_time(same_clock ? 0 : (least + most) / 2, peer, comm);
}

double trace_clock_offset(bool wanted) {
    MPI_Comm comm = MPI_COMM_NULL;
    const bool joins = wanted || job_rank() == 0;
    MPI_CHECK(MPI_Comm_split(MPI_COMM_WORLD, joins ? 0 : MPI_UNDEFINED, job_rank(), &comm));
    if (!joins)
        return 0;
    double offset = 0;
    if (job_rank() == 0) {
        int size = 0;
        MPI_CHECK(MPI_Comm_size(comm, &size));
        for (int peer = 1; peer < size; peer++)
            set_clock_of(peer, comm);
    } else {
        for (int reading = 0; reading < CLOCK_READINGS; reading++) {
            receive_time(0, comm);
            send_time(clock_now(), 0, comm);
        }
        offset = receive_time(0, comm);
    }
    MPI_CHECK(MPI_Comm_free(&comm));
    return offset;
}
