// Stops every rank at the same step, on SIGUSR1, SIGTERM or `time_limit`, and rations the time
// before the timed loop so that a job makes steps.
#pragma once

#include "halo/engine.h"
#include "util/permit.h"

// From here on the signals ask for a stop, and `time_limit` counts. `stop_ignore` undoes it.
void stop_listen(void);
void stop_ignore(void);

typedef struct Stop Stop;

// All are collective. `reserve`: the seconds that ending the run should take.
Stop *stop_create(const Comm *comm, double time_limit, double reserve);
void stop_free(Stop *stop);

// Begins a phase that may take a quarter of the time that is left, and no more once a signal came.
Permit *stop_begin_phase(Stop *stop, const char *name);

// Ends the last phase or a pause in the steps, and votes at once. A stop, once agreed, stands.
void stop_resume(Stop *stop, double reserve);

// The ranks vote in the background while they take steps, so that no step waits for a collective:
//
//     stop_begin_steps(stop, goal);
//     while (done < goal && stop_may_reach(stop, engine, done + batch))
//         ... take the batch ...
//     stop_end_steps(stop);
//
// Every rank gets the same answers. stop_may_reach() waits for other ranks only once a stop is
// known. Under a time limit it lets a long batch end before it allows the next. Drain the engine
// before stop_end_steps().
void stop_begin_steps(Stop *stop, int64_t goal);
bool stop_may_reach(Stop *stop, Engine *engine, int64_t step);
void stop_end_steps(Stop *stop);

// Not collective.
const char *stop_reason(const Stop *stop);    // NULL while the run goes on
const char *stop_shortened(const Stop *stop); // the phases that ran out of time, or ""
void stop_explain_no_step(const Stop *stop);  // on standard error, if `time_limit` is the cause
