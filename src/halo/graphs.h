// Strides of steps, recorded once as graphs and then launched with one call each.
#pragma once

#include "app/solver.h"

Replay *replay_create(Solver *solver);
void replay_free(Replay *replay, Backend *backend);

void replay_stride(Replay *replay, Solver *solver);
