// The shifted Poisson equation: shift u - L(u) = f.
#pragma once

#include "physics/cell.h"

POINTWISE real poisson_update(const real *at, real shift) {
    return fma(shift, at[AT_CENTRE], -at[AT_LAPLACIAN]);
}

// For one application of the operator.
static inline ModeGrowth poisson_mode(double shift, double eigenvalue, double steps) {
    enum { MOST_WEIGHT = 20 }; // the magnitudes of any stencil's weights add up to less
    const ModeGrowth growth = {pow(shift - eigenvalue, steps), 2 * (shift + MOST_WEIGHT)};
    return growth;
}
