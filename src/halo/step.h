#pragma once

#include "app/solver.h"

// Queues 1 to `fuse` steps and their one exchange.
void step_advance(Solver *solver, int steps);

// Fills the ghosts from the owned cells as they are.
void step_fill_ghosts(Solver *solver);
