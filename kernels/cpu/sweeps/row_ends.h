// The lines at either end of a row, which wait in a buffer: the tile may hold only part of them,
// and with edge stores they were computed without their ghosts. Includers define the type `real`
// first.
#pragma once

#include "cpu/sweeps/row_kernel.h"

// What stays the same throughout a tile.
typedef struct {
    const Layout *layout;
    const real *from;
    real *to;
    real scale;
    Range columns;
} Pass;

typedef void EndsKernel(const Pass *pass, const Row *row, int64_t y, int64_t z);

// A tile touches too little of an edge store for the hardware to see a pattern, so this asks for
// the same cell of a later plane.
KERNEL int64_t edge_index(const real *field, const View *view, int64_t x, int64_t y, int64_t z) {
    const int64_t index = view_index(view, x, y, z);
    __builtin_prefetch(field + index + view->stride[AXIS_Z]);
    return index;
}

KERNEL real cell_at(const Pass *pass, int64_t x, int64_t y, int64_t z) {
    const Store *store = pass->layout->store;
    if (x < 0)
        return pass->from[edge_index(pass->from, &store[STORE_LOW_EDGE].view, x, y, z)];
    if (x >= pass->layout->size[AXIS_X])
        return pass->from[edge_index(pass->from, &store[STORE_HIGH_EDGE].view, x, y, z)];
    const View *view = &store[STORE_MAIN].view;
    return pass->from[view_index(view, 0, y, z) + x];
}

// Gathers a cell's neighbours into a small cube, which the compiler keeps in registers.
KERNEL real update_near_edge(Stencil stencil, const Pass *pass, int64_t x, int64_t y, int64_t z) {
    enum { DY = 2 * MAX_RADIUS + 1, DZ = DY * DY };
    real cube[DZ * DY], *centre = cube + DZ * DY / 2;
    const View *view = &pass->layout->store[STORE_MAIN].view;
    const int64_t radius = reach(stencil), cell = view_index(view, 0, y, z) + x;
    if (stencil == STENCIL_BOX27) {
#pragma GCC unroll 27
        for (int direction = 0; direction < DIRECTIONS; direction++) {
            const int i = direction_step(direction, AXIS_X), j = direction_step(direction, AXIS_Y),
                      k = direction_step(direction, AXIS_Z);
            centre[i + j * DY + k * DZ] = cell_at(pass, x + i, y + j, z + k);
        }
    } else {
#pragma GCC unroll 9
        for (int64_t k = -radius; k <= radius; k++) {
            centre[k] = cell_at(pass, x + k, y, z);
            centre[k * DY] = pass->from[cell + k * view->stride[AXIS_Y]];
            centre[k * DZ] = pass->from[cell + k * view->stride[AXIS_Z]];
        }
    }
    return stencil_update_at(stencil, centre, 1, DY, DZ, pass->scale);
}

KERNEL void copy_to_edge(const Pass *pass, const Store *edge, const real *ends, int64_t y,
                         int64_t z) {
    const int64_t end = smaller(pass->columns.end, edge->cells.high[AXIS_X]);
    for (int64_t x = larger(pass->columns.begin, edge->cells.low[AXIS_X]); x < end;
         x = next_scalar(x))
        pass->to[edge_index(pass->to, &edge->view, x, y, z)] = ends[x];
}

// Redoes the cells that need ghosts, and repeats the outermost columns in the edge stores.
KERNEL void mend_edges(Stencil stencil, const Pass *pass, real *ends, int64_t y, int64_t z) {
    const Range columns = pass->columns;
    const int64_t radius = reach(stencil), width = pass->layout->size[AXIS_X];
    for (int64_t x = columns.begin; x < smaller(columns.end, radius); x = next_scalar(x))
        ends[x] = update_near_edge(stencil, pass, x, y, z);
    for (int64_t x = larger(columns.begin, width - radius); x < columns.end; x = next_scalar(x))
        ends[x] = update_near_edge(stencil, pass, x, y, z);
    copy_to_edge(pass, &pass->layout->store[STORE_LOW_EDGE], ends, y, z);
    copy_to_edge(pass, &pass->layout->store[STORE_HIGH_EDGE], ends, y, z);
}

KERNEL void store_end(StoreLine *store_line, const Row *row, int64_t x, int64_t end) {
    while (x < end) {
        if (x == line_start(x) && x + LINE <= end) {
            store_line(row->to + x, row->ends + x, row->streams);
            x += LINE;
        } else {
            row->to[x] = row->ends[x];
            x++;
        }
    }
}

KERNEL void finish_row(Stencil stencil, StoreLine *store_line, const Pass *pass, const Row *row,
                       int64_t y, int64_t z) {
    if (pass->layout->edge_copies)
        mend_edges(stencil, pass, row->ends, y, z);
    store_end(store_line, row, pass->columns.begin, smaller(row->direct.begin, pass->columns.end));
    store_end(store_line, row, row->direct.end, pass->columns.end);
}
