// The checks behind `verification`. Collective; each adds to results->checks and sets the verdict.
#pragma once

#include "analysis/results.h"
#include "solve/solver.h"
#include "util/permit.h"

// A few real steps on random data, with every ghost checked after each, and one on a field whose
// next values are known. Overwrites the field.
bool verify_exchange(Solver *solver, Results *results, Permit *permit);

// Notes what the checks need to know of the field at step 0.
void verify_note_start(Solver *solver);

// The field as it stands at summary.step: every ghost, and what is known of the solution.
// For an iterative solver, call cg_true_residual() first.
bool verify_field(Solver *solver, Results *results);
bool verify_answer(Solver *solver, Results *results); // its second half
