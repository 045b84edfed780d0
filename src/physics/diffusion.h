// Explicit diffusion: u' = u + alpha L(u).
#pragma once

#include "physics/equation.h"
#include "physics/stencil_math.h"

// `scale` x `sum` is alpha L(u).
POINTWISE real diffusion_update(real u, real sum, real scale) {
    return fma(scale, sum, u);
}

static inline double diffusion_largest_alpha(Stencil stencil) {
    const double checkerboard[AXES] = {M_PI, M_PI, M_PI};
    return -2 / stencil_eigenvalue(stencil, checkerboard);
}

static inline ModeGrowth diffusion_mode(double alpha, double eigenvalue, double steps) {
    const double change = alpha * eigenvalue, loss = fabs(1 - fabs(1 + change));
    const ModeGrowth growth = {change > -0.5 ? exp(steps * log1p(change)) : pow(1 + change, steps),
                               2 + fmin(steps, 1 / loss)};
    return growth;
}
