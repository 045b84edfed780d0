#pragma once

#include "app/solver.h"

typedef struct {
    int64_t checked, wrong; // over all ranks
    char first_wrong[160];  // where, on the lowest rank that has one
} GhostCheck;

// Collective. Compares every ghost that the stencil reads with its owner's cell, bit for bit.
GhostCheck ghost_check(Solver *solver);
