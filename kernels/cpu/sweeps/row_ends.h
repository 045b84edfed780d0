// The cache lines at either end of a row. The tile may own only part of one, and with edge stores
// its x ghosts are not beside it. Includers define the type `real` first.
#pragma once

#include "cpu/sweeps/row.h"

// An integer as wide as a cell, so that a vector holds as many of either.
typedef __typeof__(_Generic((real)0, float : (int32_t)0, double : (int64_t)0)) Bits;

// `condition ? a : b`, which as a branch would keep its loop from becoming vectors.
KERNEL real blend(bool condition, real a, real b) {
    union {
        real value;
        Bits bits;
    } yes = {a}, no = {b};
    const Bits mask = -(Bits)condition;
    yes.bits = (yes.bits & mask) | (no.bits & ~mask);
    return yes.value;
}

// Puts ghosts in place of a cell's neighbours that are past the row's end on one `side`, -1 or 1.
// The row has `room` more cells there, and `last` is the outermost of all, in the edge store.
KERNEL void take_ghosts(int64_t radius, real *cell, int64_t side, Bits room, const real *last,
                        int64_t dx) {
    UNROLLED
    for (int64_t reach = 1; reach <= radius; reach++) {
        UNROLLED
        for (int64_t past = 1; past <= reach; past++)
            cell[side * reach] =
                blend(room == (Bits)(reach - past), last[side * past * dx], cell[side * reach]);
    }
}

// `before` and `after` count the owned cells on either side of this one.
KERNEL real update_near_edge(Scheme scheme, const Row *row, int64_t x, int64_t plane, Bits before,
                             Bits after) {
    real cube[CUBE], *centre = cube + CUBE / 2;
    gather(scheme.stencil, centre, row->from + plane * row->dz + x, 1, row->dy, row->dz);
    const int64_t radius = stencil_radius(scheme.stencil), dx = row->edge_dx;
    const real *low = row->from + row->low_edge,
               *high = row->from + row->high_edge + (row->layout->size[AXIS_X] - 1) * dx;
    // A star has x neighbours in its own row only, and a box also in the eight around it.
    const int64_t around = stencil_spec(scheme.stencil).shape == SHAPE_BOX;
    UNROLLED
    for (int64_t k = -around; k <= around; k++) {
        UNROLLED
        for (int64_t j = -around; j <= around; j++) {
            real *cell = centre + j * CUBE_DY + k * CUBE_DZ;
            const int64_t offset = j + (plane + k) * row->edge_dz;
            take_ghosts(radius, cell, -1, before, low + offset, dx);
            take_ghosts(radius, cell, 1, after, high + offset, dx);
        }
    }
    return update_at(scheme, centre, 1, CUBE_DY, CUBE_DZ, row->scale);
}

// The ghosts are blended into vectors. To patch single cells in memory would be simpler, but a load
// of the whole line would then wait for every earlier store, and streaming ones take long.
KERNEL void update_line_at_edge(Scheme scheme, real *restrict line, const Row *row, int64_t x,
                                int64_t plane) {
    const Bits before = (Bits)x, after = (Bits)(row->layout->size[AXIS_X] - 1 - x);
#pragma omp simd
    for (Bits i = 0; i < LINE; i++)
        line[i] = update_near_edge(scheme, row, x + i, plane, before + i, after - i);
}

// `line` starts at column `x`, and `to` at column 0.
KERNEL void store_cells(real *to, int64_t dx, const real *line, int64_t x, Range columns) {
    for (int64_t column = columns.begin; column < columns.end; column = next_scalar(column))
        to[column * dx] = line[column - x];
}

KERNEL void copy_to_edges(const Row *row, const real *line, int64_t x, int64_t plane, Range owned) {
    const int64_t copies = row->layout->edge_copies, width = row->layout->size[AXIS_X];
    real *to = row->to + plane * row->edge_dz;
    store_cells(to + row->low_edge, row->edge_dx, line, x,
                (Range){owned.begin, smaller(owned.end, copies)});
    store_cells(to + row->high_edge, row->edge_dx, line, x,
                (Range){larger(owned.begin, width - copies), owned.end});
}

KERNEL void march_end(Scheme scheme, int steps, int planes, StoreLine *store_line, const Row *row,
                      Range columns) {
    const bool with_edges =
        steps == 1 && equation_has_edge_stores(scheme.equation) && row->layout->edge_copies;
    for (int64_t x = columns.begin; x < columns.end; x += LINE) {
        const Range owned = {larger(x, row->owned.begin), smaller(x + LINE, row->owned.end)};
        for (int64_t plane = 0; plane < planes; plane++) {
            real line[LINE], *to = row->to + plane * row->dz;
            prefetch_ahead(scheme, steps, row, x, plane);
            if (with_edges) {
                update_line_at_edge(scheme, line, row, x, plane);
                copy_to_edges(row, line, x, plane, owned);
            } else {
                advance_line(scheme, steps, line, row, x, plane);
            }
            // With edge stores, the rest of a streamed row's last line is padding.
            if (owned.end - owned.begin == LINE || (with_edges && row->streaming))
                store_line(to + x, line, row->streaming);
            else
                store_cells(to, 1, line, x, owned);
        }
    }
}
