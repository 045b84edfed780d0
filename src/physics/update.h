// A cell's next value, for every kernel of both backends. C includers define the type `real` first.
#pragma once

#include "physics/diffusion.h"

#define UPDATE_IF(id, name, ...) equation == (id) ? name##_update(u, sum, scale):

POINTWISE real equation_update(EquationKind equation, real u, real sum, real scale) {
    return FOR_EACH_EQUATION(UPDATE_IF)(real) NAN;
}

POINTWISE real update_at(Scheme scheme, const real *cell, int64_t dx, int64_t dy, int64_t dz,
                         real scale) {
    return equation_update(scheme.equation, *cell, stencil_sum_at(scheme.stencil, cell, dx, dy, dz),
                           scale);
}
