// The step of a second-order equation. Kernels take it in place: u[n+1] replaces u[n-1], so two
// time levels are enough. Such a step cannot compute a face twice, so it has no edge stores.
// Fused steps also read the ghosts of u[n-1]. C includers define the type `real` first.
#pragma once

#include "physics/stencil_math.h"

// `force` is the equation's update. Weights get their ghosts as a field does, so those beyond a
// dirichlet wall are negative.
POINTWISE real leapfrog(real u, real previous, real weight, real force) {
    return fma(fabs(weight), force, fma((real)2, u, -previous));
}
