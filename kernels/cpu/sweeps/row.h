// A row of a tile, and how one cache line of it goes through one or more time steps.
// Includers define the type `real` first.
#pragma once

#include "cpu/sweeps/line.h"
#include "physics/leapfrog.h"

// Scratch is [y][time level][two planes][x]. Its strides are constants, so that two registers
// address all of it.
enum {
    SCRATCH_PLANE = SCRATCH_ROW_BYTES / sizeof(real),
    SCRATCH_LEVEL = SCRATCH_PLANES * SCRATCH_PLANE,
    SCRATCH_DY = (MAX_FUSE - 1) * SCRATCH_LEVEL,
};

enum { FOR_READING = 0, TO_L2 = 2, TO_L1 = 3 }; // __builtin_prefetch's arguments

// The same row in one or more planes. Pointers are to x = 0 in the lowest.
typedef struct {
    const Layout *layout;
    const real *from;
    real *to;
    int64_t dy, dz;
    int64_t ahead;               // from this row to a later one, which is prefetched
    int64_t low_edge, high_edge; // from this row to the same one in each edge store
    int64_t edge_dx, edge_dz;    // the strides there; along y it is 1
    real scale;
    int steps, planes;     // `planes` is 1 or planes_at_once()
    real *middle, *oldest; // the two planes of the first time level in scratch
    Range columns;         // to compute, from the start of a line
    Range owned;           // those of them that the tile stores
    Range direct;          // the lines between the row's ends
    bool streaming;
    const real *weights; // of a second-order equation
    int64_t weights_dz;
} Row;

KERNEL real update_in_scratch(Scheme scheme, const real *cell, real below, real above, real scale) {
    const real ring =
        star_ring(cell[-1], cell[1], cell[-SCRATCH_DY], cell[SCRATCH_DY], below, above);
    const real near[] = {cell[-1], cell[1], cell[-SCRATCH_DY], cell[SCRATCH_DY], below, above};
    return equation_update(scheme, near, *cell, star_sum(scheme.stencil, *cell, &ring), scale);
}

// Advances one more time step, one plane further down. `line` comes in as the cells above that
// plane, and replaces the cells below it in scratch, which nothing needs again.
KERNEL void step_line(Scheme scheme, real *restrict line, const real *restrict middle,
                      real *restrict oldest, real scale) {
#pragma omp simd
    for (int i = 0; i < LINE; i++) {
        const real above = line[i];
        line[i] = update_in_scratch(scheme, middle + i, oldest[i], above, scale);
        oldest[i] = above;
    }
}

// Only the highest planes come from memory. The L1 cache can wait for few lines at a time, so they
// are fetched only as far as L2, unless many steps leave time to spare.
KERNEL void prefetch_ahead(Scheme scheme, int steps, const Row *row, int64_t x, int64_t plane) {
    const real *cell =
        row->from + (plane + stencil_radius(scheme.stencil)) * row->dz + row->ahead + x;
    if (steps > 2)
        __builtin_prefetch(cell, FOR_READING, TO_L1);
    else
        __builtin_prefetch(cell, FOR_READING, TO_L2);
}

// `line` comes in as the equation's update. The row's `to` still holds the step before.
KERNEL void leap_line(real *restrict line, const Row *row, int64_t x, int64_t plane) {
    const real *u = row->from + plane * row->dz + x, *previous = row->to + plane * row->dz + x,
               *weight = row->weights + plane * row->weights_dz + x;
#pragma omp simd
    for (int i = 0; i < LINE; i++)
        line[i] = leapfrog(u[i], previous[i], weight[i], line[i]);
}

KERNEL void advance_line(Scheme scheme, int steps, real *line, const Row *row, int64_t x,
                         int64_t plane) {
    update_line(scheme, line, row->from + plane * row->dz + x, 1, row->dy, row->dz, row->scale);
    if (equation_stepping(scheme.equation) == SECOND_ORDER)
        leap_line(line, row, x, plane);
    UNROLLED
    for (int64_t level = 0; level < steps - 1; level++)
        step_line(scheme, line, row->middle + level * SCRATCH_LEVEL + x,
                  row->oldest + level * SCRATCH_LEVEL + x, row->scale);
}
