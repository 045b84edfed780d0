// The shifted Poisson equation: shift u - L(u) = f.
#pragma once

#include "physics/cell.h"

POINTWISE real poisson_update(const real *at, real shift) {
    return fma(shift, at[AT_CENTRE], -at[AT_LAPLACIAN]);
}
