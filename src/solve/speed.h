// Turns `speed` into the weights of a second-order equation.
#pragma once

#include "solve/kind.h"

Box speed_probe(const Solver *solver, int number); // one global cell
size_t speed_bytes(const Config *config, const Layout *layout);
bool speed_load(Solver *solver, const Config *config, bool connected, Error *error);
