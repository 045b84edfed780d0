// Notes when each phase of a step begins and ends. The calls that a step makes accept a NULL
// trace and then do nothing, which is how the timed loop runs.
#pragma once

#include "device/device.h"

typedef enum {
    PHASE_BOUNDARY, // boundary update and pack
    PHASE_COPY_OUT,
    PHASE_MESSAGE_WAIT,
    PHASE_COPY_IN,
    PHASE_UNPACK, // also relays between rounds, and the ghosts that need no message
    PHASE_BULK,
    PHASE_VECTORS, // a solver's passes over whole arrays
    PHASE_REDUCTION,
    PHASES
} Phase;

static const char *const PHASE_NAMES[PHASES] = {
    "boundary", "copy_out", "message_wait", "copy_in", "unpack", "bulk", "vectors", "reduction"};

typedef struct {
    int rank, step;
    Phase phase;
    char lane[12]; // bulk, boundary, copy_out, copy_in, mpi or reduction
    double begin, end;
    double alone; // a kernel's time with the device to itself; any more was spent queueing
} Span;

typedef struct Trace Trace;

// Around work queued on a lane; timed by the device. A phase may have many spans in a step, but
// spans of one phase do not nest.
void trace_begin(Trace *trace, Lane lane, Phase phase);
void trace_end(Trace *trace, Lane lane, Phase phase);

// What the host timed, in clock_now() seconds: its wait for messages, from its first send to its
// last arrival, or a reduction, from its start to its result.
void trace_on_host(Trace *trace, Phase phase, double begin, double end);

void trace_next_step(Trace *trace);

// Creates the events for that many exchanges now, so that no traced step pays for them.
Trace *trace_create(Device *device, int exchanges);
void trace_free(Trace *trace);

// Call both with idle lanes. trace_collect() returns what was noted since trace_start(), in
// clock_now() seconds and in order of submission; the caller frees it.
void trace_start(Trace *trace);
Span *trace_collect(Trace *trace, int *count);
