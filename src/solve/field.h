// Puts values into a solver's fields, takes them out and checks them. These wait for idle lanes.
#pragma once

#include "io/field_access.h"
#include "solve/kind.h"

// Sets the owned cells of every variable. All else becomes NaN, as do those with INITIAL_FILE, so
// that a cell that is read before it is written cannot go unseen.
void field_fill(Solver *solver, Initial initial);

// After the owned cells are set, field_complete() derives everything else.
FieldAccess field_access(Solver *solver);
void field_complete(Solver *solver);

// Not collective. One global cell of the first variable.
double field_cell(Solver *solver, Box cell);

// Over all ranks: one variable of a vector against a formula, and all of u against zero.
FieldStats field_stats(Solver *solver, int vector, const Formula *formula);
FieldStats field_stats_all(Solver *solver);

// A vector's first variable against the closed form of `modes` after those steps.
Miss field_against_modes(Solver *solver, int vector, int64_t steps);

// checks.c has what the kinds build their checks from. Each adds one to the results.
void check_ghosts(Results *results, const GhostCheck *ghosts, const char *when);

// "WHAT ERROR, within TOLERANCE", both over `unit`. A check of the answer counts only if `signal`,
// the size of what it looks at, is well above the tolerance; else zeros would pass.
void check_miss(Results *results, const char *what, Miss miss, double unit);
void check_answer(Results *results, const char *what, Miss miss, double signal, double unit);

// Collective. Every value is finite, and none is above `most`.
void check_bounded(Solver *solver, Results *results, double most);
void fail_for_growth(Results *results, const char *what, double first, double now);
