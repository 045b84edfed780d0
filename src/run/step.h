#pragma once

#include "run/solver.h"

// Queues 1 to `fuse` steps and their one exchange.
void step_advance(Solver *solver, int steps);

// Fills the ghosts from the owned cells as they are.
void step_fill_ghosts(Solver *solver);

// Holds each compute lane until the other has done all that is queued on it.
void step_join_lanes(Solver *solver);
