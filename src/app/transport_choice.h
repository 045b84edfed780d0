#pragma once

#include "app/solver.h"

// Collective. Gives the solver its transport, and resolves `transport`, `cuda_aware` and `graph`.
bool transport_choose(Solver *solver, Config *config, Error *error);
