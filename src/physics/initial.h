// The built-in initial states, and the exact solution that `modes` has at any step.
#pragma once

#include "physics/equation.h"
#include "physics/formula.h"

// For one variable of the rank that owns `box`. INITIAL_FILE gives the formula that is zero.
Formula initial_formula(const Problem *problem, Initial initial, Box box, int variable);
Formula initial_layers(const Problem *problem, Box box); // of `speed = layers`
void initial_formula_free(Formula *formula);

// The largest magnitude of any one term within the formula's box.
double initial_largest_term(const Formula *formula, Box box);

// Takes a `modes` formula from step 0 to `step`. Returns the most that rounding can have moved a
// correctly computed field away from it.
double initial_modes_advance(Formula *formula, const Problem *problem, int64_t step);
