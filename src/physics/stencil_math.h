// Each stencil's weighted sum, shared by every kernel of both backends so that all agree to the
// bit. Compile without contraction or flush-to-zero. C includers define the type `real` first.
//
// Opposite neighbours are added first, so a mirrored field gives an exactly mirrored result, and
// wall ghosts can be advanced through fused steps like any other cell. They can then differ from
// the mirror only in the sign of a zero, which the two closing multiply-adds never pass on.
#pragma once

#include "physics/stencil.h"

#ifdef __CUDACC__
#define POINTWISE template <typename real> __host__ __device__ __forceinline__
#else
#include <tgmath.h>
#define POINTWISE static inline __attribute__((always_inline))
#endif

// The six cells at one distance from the centre.
POINTWISE real star_ring(real west, real east, real south, real north, real below, real above) {
    return ((west + east) + (south + north)) + (below + above);
}

// ring[k] is the ring at distance k + 1. Loops run to MAX_RADIUS so that they are always unrolled:
// nvcc may not know the radius in time, and would then read the weights from memory.
POINTWISE real star_sum(Stencil stencil, real centre, const real *ring) {
    const StencilSpec star = stencil_spec(stencil);
    real sum = (real)star.weight[star.radius] * ring[star.radius - 1];
    for (int k = MAX_RADIUS - 1; k > 0; k--)
        if (k < star.radius)
            sum = fma((real)star.weight[k], ring[k - 1], sum);
    return fma((real)star.weight[0], centre, sum);
}

// A box goes plane by plane, so that a kernel marching along z sums each plane once.
// In a plane, `cross` is (west + east) + (south + north), and `diagonals` is the southern pair
// plus the northern pair.
POINTWISE real box_own_plane(Stencil stencil, real cross, real diagonals) {
    const StencilSpec box = stencil_spec(stencil);
    return fma((real)box.weight[1], cross, (real)box.weight[2] * diagonals);
}

POINTWISE real box_next_plane(Stencil stencil, real centre, real cross, real diagonals) {
    const StencilSpec box = stencil_spec(stencil);
    return fma((real)box.weight[1], centre,
               fma((real)box.weight[2], cross, (real)box.weight[3] * diagonals));
}

POINTWISE real box_sum(Stencil stencil, real centre, real own, real below, real above) {
    return fma((real)stencil_spec(stencil).weight[0], centre, own + (below + above));
}

POINTWISE real plane_cross(const real *cell, int64_t dx, int64_t dy) {
    return (cell[-dx] + cell[dx]) + (cell[-dy] + cell[dy]);
}

POINTWISE real plane_diagonals(const real *cell, int64_t dx, int64_t dy) {
    return (cell[-dy - dx] + cell[-dy + dx]) + (cell[dy - dx] + cell[dy + dx]);
}

POINTWISE real box_next_plane_at(Stencil stencil, const real *cell, int64_t dx, int64_t dy) {
    return box_next_plane(stencil, *cell, plane_cross(cell, dx, dy), plane_diagonals(cell, dx, dy));
}

// Around one cell of an array with any strides.
POINTWISE real stencil_sum_at(Stencil stencil, const real *cell, int64_t dx, int64_t dy,
                              int64_t dz) {
    if (stencil_spec(stencil).shape == SHAPE_BOX)
        return box_sum(
            stencil, *cell,
            box_own_plane(stencil, plane_cross(cell, dx, dy), plane_diagonals(cell, dx, dy)),
            box_next_plane_at(stencil, cell - dz, dx, dy),
            box_next_plane_at(stencil, cell + dz, dx, dy));
    real ring[MAX_RADIUS] = {0};
    for (int64_t k = 1; k <= MAX_RADIUS; k++)
        if (k <= stencil_spec(stencil).radius)
            ring[k - 1] = star_ring(cell[-k * dx], cell[k * dx], cell[-k * dy], cell[k * dy],
                                    cell[-k * dz], cell[k * dz]);
    return star_sum(stencil, *cell, ring);
}
