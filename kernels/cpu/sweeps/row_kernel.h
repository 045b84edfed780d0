// The inner loop of every sweep: whole cache lines along one row, through one or more time steps.
// Includers define the type `real` first.
#pragma once

#include "cpu/sweeps/line.h"

// Scratch is [y][time level][two planes][x]. Its strides are constants, so that two registers
// address all of it.
enum {
    SCRATCH_PLANE = SCRATCH_ROW_BYTES / sizeof(real),
    SCRATCH_LEVEL = SCRATCH_PLANES * SCRATCH_PLANE,
    SCRATCH_DY = (MAX_FUSE - 1) * SCRATCH_LEVEL,
};

// Pointers are to x = 0.
typedef struct {
    const real *from;
    real *to;
    int64_t dy, dz;
    int64_t ahead; // from this row to a later one, which is prefetched
    real scale;
    int steps;
    real *middle, *oldest; // the two planes of the first time level in scratch
    Range columns;         // to compute, from the start of a line
    Range direct;          // the lines that go to `to`; the rest go to `ends`
    real *ends;
    bool streaming;
} Row;

typedef void RowKernel(const Row *row);

KERNEL real update_in_scratch(Scheme scheme, const real *cell, real below, real above, real scale) {
    const real ring =
        star_ring(cell[-1], cell[1], cell[-SCRATCH_DY], cell[SCRATCH_DY], below, above);
    return equation_update(scheme.equation, *cell, star_sum(scheme.stencil, *cell, &ring), scale);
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

KERNEL void march_lines(Scheme scheme, int steps, StoreLine *store_line, const Row *row,
                        Range columns, real *to, bool streaming) {
    const real *from = row->from, *middle = row->middle, scale = row->scale;
    real *oldest = row->oldest;
    const int64_t dy = row->dy, dz = row->dz;
    // Only the highest plane comes from memory.
    const int64_t ahead = stencil_radius(scheme.stencil) * dz + row->ahead;
    for (int64_t x = columns.begin; x < columns.end; x += LINE) {
        __builtin_prefetch(from + x + ahead);
        real line[LINE];
        update_line(scheme, line, from + x, 1, dy, dz, scale);
#pragma GCC unroll 4
        for (int64_t level = 0; level < steps - 1; level++)
            step_line(scheme, line, middle + level * SCRATCH_LEVEL + x,
                      oldest + level * SCRATCH_LEVEL + x, scale);
        store_line(to + x, line, streaming);
    }
}

KERNEL void march(Scheme scheme, int steps, StoreLine *store_line, const Row *row) {
    const Range all = row->columns, direct = row->direct;
    march_lines(scheme, steps, store_line, row, (Range){all.begin, smaller(direct.begin, all.end)},
                row->ends, false);
    march_lines(scheme, steps, store_line, row, direct, row->to, row->streaming);
    march_lines(scheme, steps, store_line, row, (Range){direct.end, all.end}, row->ends, false);
}

KERNEL void march_row(Scheme scheme, StoreLine *store_line, const Row *row) {
    if (!stencil_fuses(scheme.stencil) || row->steps == 1)
        march(scheme, 1, store_line, row);
    else if (row->steps == 2)
        march(scheme, 2, store_line, row);
    else if (row->steps == 3)
        march(scheme, 3, store_line, row);
    else
        march(scheme, MAX_FUSE, store_line, row);
}
