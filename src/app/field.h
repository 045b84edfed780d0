// Puts values into the solver's field and takes them out. All of these wait for idle lanes first.
#pragma once

#include "app/solver.h"

// Collective. Sets the field at step 0, ghosts included. `initial` is not INITIAL_FILE.
void field_load(Solver *solver, Initial initial);

// Sets both time levels to NaN, so that a cell that is read before it is written cannot go unseen.
void field_poison(Solver *solver);

// After write() has set the owned cells, field_complete (collective) derives everything else.
FieldAccess field_access(Solver *solver);
void field_complete(Solver *solver);

// Collective, and of the global field: one variable against a formula, and all against zero.
Survey field_survey(Solver *solver, const Formula *formula);
Survey field_survey_all(Solver *solver);
uint64_t field_checksum(Solver *solver);

// Local cells of one variable, ghosts too, as one store holds them, into [z][y][x] host memory.
void field_download(Solver *solver, int store, int variable, Box box, void *values);
