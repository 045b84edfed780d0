// The checks behind `verification`. Collective; each adds to results->checks and sets the verdict.
#pragma once

#include "analysis/results.h"
#include "solve/solver.h"
#include "util/permit.h"

// A few real steps on random data, with every ghost checked after each, and one on a field whose
// next values are known. Overwrites the field.
bool verify_exchange(Solver *solver, Results *results, Permit *permit);

// The field as it stands at summary.step: every ghost, and what is known of the solution. Call
// solver_summarise() first.
bool verify_field(Solver *solver, Results *results);
