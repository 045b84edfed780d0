// Measures why the step takes the time it does. Collective. The measurements overwrite the arrays.
#pragma once

#include "analysis/results.h"
#include "halo/engine.h"
#include "util/permit.h"

// Results with what is known before any step: the machine and the messages.
Results *analysis_start(const Engine *engine);

// The copy bandwidth that the step is compared with, between the first array's two time levels.
void analysis_measure_copy(Engine *engine, Results *results, Permit *permit);

// After warm-up: times the step's parts and links, and traces a few steps. What `permit` has no
// time for stays unmeasured.
void analysis_measure(Engine *engine, Results *results, Permit *permit);

// Once seconds_per_step is known: exposed_seconds, hidden and the findings. May be called again as
// the run goes on. `for_library` leaves out advice that only a user of haloapp could follow.
// `resident` is the settings for that schedule, or empty where it cannot run.
void analysis_conclude(const Engine *engine, Results *results, bool for_library,
                       const char *resident);
