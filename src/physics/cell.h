// What an equation's update knows of a cell, as indices of its first argument. The compiler drops
// whatever an update does not read.
#pragma once

#include "physics/equation.h"
#include "physics/stencil_math.h"

enum {
    AT_WEST, // the six nearest cells: lower x, higher x, lower y...
    AT_EAST,
    AT_SOUTH,
    AT_NORTH,
    AT_BELOW,
    AT_ABOVE,
    AT_CENTRE,
    AT_LAPLACIAN, // L(u), by the run's stencil
    AT_SUM,       // the same times the stencil's divisor, which saves a multiplication
    AT_COUNT
};
