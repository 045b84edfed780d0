// Notes when each phase of a step begins and ends. Every call accepts a NULL trace and then does
// nothing, which is how the timed loop runs.
#pragma once

#include "base/results.h"

typedef struct Trace Trace;

// Around work queued on a lane; timed by the device. A phase may have many spans in a step, but
// spans of one phase do not nest.
void trace_begin(Trace *trace, Lane lane, Phase phase);
void trace_end(Trace *trace, Lane lane, Phase phase);

// The host's wait for messages, in clock_now() seconds: from its first send to its last arrival.
void trace_message_wait(Trace *trace, double begin, double end);

void trace_next_step(Trace *trace);
