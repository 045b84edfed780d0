// The timed loop. Its only instruments are one event per sample and the host's clock at each end.
#pragma once

#include "app/solver.h"
#include "app/stop.h"
#include "report/progress.h"

typedef struct Loop Loop;

// Collective. Runs the `warmup` steps, or until a stop.
void loop_warm_up(Solver *solver, bool quiet, Stop *stop);

// Times the steps from summary.step on.
Loop *loop_create(Solver *solver, Results *results, bool quiet);
void loop_free(Loop *loop);

// Collective. Runs to `step`, or until a stop, and brings summary.step, seconds_per_step and the
// samples up to date. What happens between two calls is not timed.
void loop_run(Loop *loop, int64_t step, Stop *stop);
