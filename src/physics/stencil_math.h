// Each stencil's arithmetic, shared by every kernel of both backends so that all agree to the bit.
// Compile without contraction or flush-to-zero. C includers define the type `real` first.
//
// Opposite neighbours are added first, so a mirrored field gives an exactly mirrored result, and
// wall ghosts can be advanced through fused steps like any other cell. They can then differ from
// the mirror only in the sign of a zero, which the two closing multiply-adds never pass on.
#pragma once

#include "physics/stencil.h"

#include <stdint.h>

#ifdef __CUDACC__
#define STENCIL_FUNCTION template <typename real> __host__ __device__ __forceinline__
#else
#include <tgmath.h>
#define STENCIL_FUNCTION static inline __attribute__((always_inline))
#endif

// Weights are whole numbers, exact in either precision; their denominator goes into this factor.
static inline double stencil_scale(Stencil stencil, double alpha) {
    const double denominator[STENCIL_COUNT] = {1, 12, 180, 5040, 30};
    return alpha / denominator[stencil];
}

// The six cells at one distance from the centre.
STENCIL_FUNCTION real star_ring(real west, real east, real south, real north, real below,
                                real above) {
    return ((west + east) + (south + north)) + (below + above);
}

// ring[k] is the ring at distance k + 1.
STENCIL_FUNCTION real star_update(int radius, real centre, const real *ring, real scale) {
    real sum;
    if (radius == 1) {
        sum = fma((real)-6, centre, ring[0]);
    } else if (radius == 2) {
        sum = fma((real)-90, centre, fma((real)16, ring[0], -ring[1]));
    } else if (radius == 3) {
        sum = fma((real)-27, ring[1], 2 * ring[2]);
        sum = fma((real)-1470, centre, fma((real)270, ring[0], sum));
    } else {
        sum = fma((real)-1008, ring[1], fma((real)128, ring[2], -9 * ring[3]));
        sum = fma((real)-43050, centre, fma((real)8064, ring[0], sum));
    }
    return fma(scale, sum, centre);
}

// box27 goes plane by plane, so that a kernel marching along z sums each plane once.
// In a plane, `cross` is (west + east) + (south + north), and `diagonals` is the southern pair
// plus the northern pair.
STENCIL_FUNCTION real box_own_plane(real cross, real diagonals) {
    return fma((real)14, cross, 3 * diagonals);
}

STENCIL_FUNCTION real box_next_plane(real centre, real cross, real diagonals) {
    return fma((real)14, centre, fma((real)3, cross, diagonals));
}

STENCIL_FUNCTION real box_update(real centre, real own, real below, real above, real scale) {
    return fma(scale, fma((real)-128, centre, own + (below + above)), centre);
}

STENCIL_FUNCTION real plane_cross(const real *cell, int64_t dx, int64_t dy) {
    return (cell[-dx] + cell[dx]) + (cell[-dy] + cell[dy]);
}

STENCIL_FUNCTION real plane_diagonals(const real *cell, int64_t dx, int64_t dy) {
    return (cell[-dy - dx] + cell[-dy + dx]) + (cell[dy - dx] + cell[dy + dx]);
}

STENCIL_FUNCTION real box_next_plane_at(const real *cell, int64_t dx, int64_t dy) {
    return box_next_plane(*cell, plane_cross(cell, dx, dy), plane_diagonals(cell, dx, dy));
}

// The next value of one cell of an array with any strides.
STENCIL_FUNCTION real stencil_update_at(Stencil stencil, const real *cell, int64_t dx, int64_t dy,
                                        int64_t dz, real scale) {
    if (stencil == STENCIL_BOX27)
        return box_update(
            *cell, box_own_plane(plane_cross(cell, dx, dy), plane_diagonals(cell, dx, dy)),
            box_next_plane_at(cell - dz, dx, dy), box_next_plane_at(cell + dz, dx, dy), scale);
    const int radius = (int)stencil + 1;
    real ring[MAX_RADIUS] = {0};
    for (int k = 1; k <= radius; k++)
        ring[k - 1] = star_ring(cell[-k * dx], cell[k * dx], cell[-k * dy], cell[k * dy],
                                cell[-k * dz], cell[k * dz]);
    return star_update(radius, *cell, ring, scale);
}
