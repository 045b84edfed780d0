// The timed loop. It waits for no collective of its own, and adds only an event now and then.
#pragma once

#include "analysis/results.h"
#include "app/stop.h"
#include "device/gpu_meter.h"
#include "solve/solver.h"

typedef struct Loop Loop;

// Collective. Runs the untimed steps of `warmup`, or until a stop.
void loop_warm_up(Solver *solver, bool silent, Stop *stop);

// Times the steps from summary.step to `steps`.
Loop *loop_create(Solver *solver, GpuMeter *meter, Results *results, bool silent);
void loop_free(Loop *loop);

// Collective. Runs to `step`, or until a stop or a solution, and brings summary.step,
// seconds_per_step, the samples and the GPUs' figures up to date. What happens between two calls
// is not timed.
void loop_run(Loop *loop, int64_t step, Stop *stop);
