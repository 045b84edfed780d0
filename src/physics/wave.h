// The acoustic wave equation: u[n+1] = 2 u[n] - u[n-1] + c^2 L(u[n]), from u[-1] = u[0].
#pragma once

#include "physics/cell.h"

// Each cell's weight is its c^2 over the stencil's divisor, so `courant` is in there.
POINTWISE real wave_update(const real *at, real courant) {
    (void)courant;
    return at[AT_SUM];
}

static inline double wave_limit(Stencil stencil) {
    return 2 / sqrt(stencil_norm(stencil));
}

// A rounding error is also an error in the velocity, and so grows with every later step.
static inline ModeGrowth wave_mode(double courant, double eigenvalue, double steps) {
    const double half_turn = asin(fmin(1, courant * sqrt(-eigenvalue) / 2)); // of one step
    const ModeGrowth growth = {cos((2 * steps + 1) * half_turn) / cos(half_turn),
                               (2 + steps) * (2 + steps) / 2 / cos(half_turn)};
    return growth;
}
