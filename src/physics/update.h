// A cell's update, for every kernel of both backends. C includers define the type `real` first.
#pragma once

#include "physics/cell.h"

#include <equation_files.h> // make lists the file of each row in equation.h

#define UPDATE_IF(id, name, ...) scheme.equation == (id) ? name##_update(at, scale):

// `near` is the six nearest cells, from west to above.
POINTWISE real equation_update(Scheme scheme, const real *near, real u, real sum, real scale) {
    const real laplacian = sum * (real)(1.0 / stencil_spec(scheme.stencil).divisor);
    const real at[AT_COUNT] = {near[AT_WEST],
                               near[AT_EAST],
                               near[AT_SOUTH],
                               near[AT_NORTH],
                               near[AT_BELOW],
                               near[AT_ABOVE],
                               u,
                               laplacian,
                               sum};
    return FOR_EACH_EQUATION(UPDATE_IF)(real) NAN;
}

POINTWISE real update_at(Scheme scheme, const real *cell, int64_t dx, int64_t dy, int64_t dz,
                         real scale) {
    const real near[] = {cell[-dx], cell[dx], cell[-dy], cell[dy], cell[-dz], cell[dz]};
    return equation_update(scheme, near, *cell, stencil_sum_at(scheme.stencil, cell, dx, dy, dz),
                           scale);
}
