// Measures why the step takes the time it does. Collective; the field is meaningless afterwards.
#pragma once

#include "app/solver.h"

// In every run: the copy bandwidth that the step is compared with.
void analysis_measure_copy(Solver *solver, Results *results);

// With `analyze = on`, after warm-up: the short extra passes.
void analysis_measure(Solver *solver, Results *results);

// In every run, once seconds_per_step is known: exposed_seconds, hidden and the findings.
// May be called again as the run goes on.
void analysis_conclude(const Solver *solver, Results *results);
