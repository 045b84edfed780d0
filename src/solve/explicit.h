// What the two kinds that step through time share: their steps, and a model of their rounding.
#pragma once

#include "solve/field.h"

// For their tables.
int explicit_vector_of(const Solver *solver, int field);
void explicit_start(Solver *solver, bool for_real);
void explicit_resume(Solver *solver, int64_t step);
void explicit_queue(Stepper *stepper, StepMode mode, int steps);
int64_t explicit_advance(Stepper *stepper, StepMode mode, int64_t steps);
Miss explicit_try_operator(Solver *solver);

// The closed form, within that share of its worst case, or else that no value is above `most`.
void explicit_check_field(Solver *solver, Results *results, double share, double most);
void explicit_check_maximum(Solver *solver, Results *results);

// Rounding errors are mostly independent, and then their sum grows as the root of their number. So
// a healthy run shows a small share of the worst case. This is that share, with a wide margin.
static inline double share_by_chance(double errors) {
    return fmin(1, 2 / sqrt(errors));
}

// But where a step changes values by only a few epsilons of themselves, their errors lean one way.
static inline double share_in_step(double epsilon, double relative_change) {
    return fmin(0.125, epsilon / fmax(relative_change, 0));
}

// Where values or their squares underflow, rounding is no longer in proportion to them.
bool explicit_is_measurable(const Solver *solver, double tolerance);
