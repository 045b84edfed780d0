// The inner loop of every sweep: whole cache lines along one row, through one or more time steps.
// Includers define the type `real` first.
#pragma once

#include "cpu/line.h"

enum { ENDS_PLANE = TILE_ROW_BYTES / sizeof(real) + 4L * LINE };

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
    real scale;
    int steps, planes;     // one of them is 1
    int64_t ahead;         // from this row to a later one, which is prefetched
    real *middle, *oldest; // the two planes of the first time level in scratch
    Range columns;         // to compute, from the start of a line
    Range direct;          // the lines that go to `to`; the rest go to `ends`
    real *ends;            // [plane][ENDS_PLANE]
    bool streams;
} Row;

typedef void RowKernel(const Row *row);

KERNEL real star7_update(const real *cell, real below, real above, real scale) {
    const real ring =
        star_ring(cell[-1], cell[1], cell[-SCRATCH_DY], cell[SCRATCH_DY], below, above);
    return star_update(1, *cell, &ring, scale);
}

// Takes a line one step further in time, and one plane down. It comes in as the cells above; these
// then take the place of the cells below, which nothing needs again.
KERNEL void step_line(real *restrict line, const real *restrict middle, real *restrict oldest,
                      real scale) {
#pragma omp simd
    for (int i = 0; i < LINE; i++) {
        const real above = line[i];
        line[i] = star7_update(middle + i, oldest[i], above, scale);
        oldest[i] = above;
    }
}

KERNEL void march_lines(Stencil stencil, int steps, int planes, StoreLine *store_line,
                        const Row *row, Range columns, bool direct) {
    real *to = direct ? row->to : row->ends;
    const int64_t to_plane = direct ? row->dz : ENDS_PLANE;
    const bool streams = direct && row->streams;
    const real *from = row->from, *middle = row->middle, scale = row->scale;
    real *oldest = row->oldest;
    const int64_t dy = row->dy, dz = row->dz;
    // Only the highest planes come from memory.
    const int64_t ahead = reach(stencil) * dz + row->ahead;
    for (int64_t x = columns.begin; x < columns.end; x += LINE) {
        real line[PAIRED_PLANES][LINE];
#pragma GCC unroll 2
        for (int64_t plane = 0; plane < planes; plane++) {
            __builtin_prefetch(from + plane * dz + x + ahead);
            update_line(stencil, line[plane], from + plane * dz + x, 1, dy, dz, scale);
        }
#pragma GCC unroll 4
        for (int64_t level = 0; level < steps - 1; level++)
            step_line(line[0], middle + level * SCRATCH_LEVEL + x,
                      oldest + level * SCRATCH_LEVEL + x, scale);
#pragma GCC unroll 2
        for (int64_t plane = 0; plane < planes; plane++)
            store_line(to + plane * to_plane + x, line[plane], streams);
    }
}

KERNEL void march(Stencil stencil, int steps, int planes, StoreLine *store_line, const Row *row) {
    const Range all = row->columns, direct = row->direct;
    const Range before = {all.begin, smaller(direct.begin, all.end)}, after = {direct.end, all.end};
    march_lines(stencil, steps, planes, store_line, row, before, false);
    march_lines(stencil, steps, planes, store_line, row, direct, true);
    march_lines(stencil, steps, planes, store_line, row, after, false);
}

KERNEL void march_row(Stencil stencil, StoreLine *store_line, const Row *row) {
    if (!stencil_waits_for_memory(stencil) || row->steps * row->planes == 1)
        march(stencil, 1, 1, store_line, row);
    else if (row->steps == 1)
        march(stencil, 1, PAIRED_PLANES, store_line, row);
    else if (row->steps == 2)
        march(stencil, 2, 1, store_line, row);
    else if (row->steps == 3)
        march(stencil, 3, 1, store_line, row);
    else
        march(stencil, MAX_FUSE, 1, store_line, row);
}
