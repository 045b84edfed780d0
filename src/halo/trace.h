// Notes when each phase of a step begins and ends. The four calls that a step makes accept a NULL
// trace and then do nothing, which is how the timed loop runs.
#pragma once

#include "analysis/results.h"

typedef struct Trace Trace;

// Around work queued on a lane; timed by the device. A phase may have many spans in a step, but
// spans of one phase do not nest.
void trace_begin(Trace *trace, Lane lane, Phase phase);
void trace_end(Trace *trace, Lane lane, Phase phase);

// The host's wait for messages, in clock_now() seconds: from its first send to its last arrival.
void trace_message_wait(Trace *trace, double begin, double end);

void trace_next_step(Trace *trace);

// Creates the events for that many exchanges now, so that no traced step pays for them.
Trace *trace_create(Backend *backend, int exchanges);
void trace_free(Trace *trace);

// Call both with idle lanes. trace_collect() returns what was noted since trace_start(), in
// clock_now() seconds and in order of submission; the caller frees it.
void trace_start(Trace *trace);
Span *trace_collect(Trace *trace, int *count);

// Collective. What to add to this rank's clock_now() to get rank 0's; 0 where not `wanted`.
double trace_clock_offset(bool wanted);
