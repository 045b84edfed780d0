// Explicit diffusion: u' = u + alpha L(u).
#pragma once

#include "physics/cell.h"

// `scale` is alpha over the stencil's divisor.
POINTWISE real diffusion_update(const real *at, real scale) {
    return fma(scale, at[AT_SUM], at[AT_CENTRE]);
}

static inline double diffusion_limit(Stencil stencil) {
    return 2 / stencil_norm(stencil);
}

static inline ModeGrowth diffusion_mode(double alpha, double eigenvalue, double steps) {
    const double change = alpha * eigenvalue, loss = fabs(1 - fabs(1 + change));
    const ModeGrowth growth = {change > -0.5 ? exp(steps * log1p(change)) : pow(1 + change, steps),
                               2 + fmin(steps, 1 / loss)};
    return growth;
}
