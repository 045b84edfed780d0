// Finishes the cache lines at either end of a row. They are first computed into a buffer, because
// the tile may own only part of them, and because with edge stores they lack their ghosts.
// Includers define the type `real` first.
#pragma once

#include "cpu/sweeps/row_kernel.h"

// What stays the same throughout a tile.
typedef struct {
    const Layout *layout;
    const real *from;
    real *to;
    real scale;
    Range columns;
} TileArrays;

typedef void EndsKernel(const TileArrays *arrays, const Row *row, int64_t y, int64_t z);

// A tile touches too little of an edge store for the hardware's prefetcher, so this also prefetches
// the same cell of the next plane.
KERNEL int64_t edge_index(const real *field, const View *view, int64_t x, int64_t y, int64_t z) {
    const int64_t index = view_index(view, x, y, z);
    __builtin_prefetch(field + index + view->stride[AXIS_Z]);
    return index;
}

KERNEL real cell_at(const TileArrays *arrays, int64_t x, int64_t y, int64_t z) {
    const Store *store = arrays->layout->store;
    if (x < 0)
        return arrays->from[edge_index(arrays->from, &store[STORE_LOW_EDGE].view, x, y, z)];
    if (x >= arrays->layout->size[AXIS_X])
        return arrays->from[edge_index(arrays->from, &store[STORE_HIGH_EDGE].view, x, y, z)];
    const View *view = &store[STORE_MAIN].view;
    return arrays->from[view_index(view, 0, y, z) + x];
}

// Gathers a cell's neighbours into a small cube, which the compiler keeps in registers.
KERNEL real update_near_edge(Scheme scheme, const TileArrays *arrays, int64_t x, int64_t y,
                             int64_t z) {
    enum { DY = 2 * MAX_RADIUS + 1, DZ = DY * DY };
    real cube[DZ * DY], *centre = cube + DZ * DY / 2;
    const View *view = &arrays->layout->store[STORE_MAIN].view;
    const int64_t radius = stencil_radius(scheme.stencil), cell = view_index(view, 0, y, z) + x;
    if (stencil_spec(scheme.stencil).shape == SHAPE_BOX) {
#pragma GCC unroll 27
        for (int direction = 0; direction < DIRECTIONS; direction++) {
            const int i = direction_step(direction, AXIS_X), j = direction_step(direction, AXIS_Y),
                      k = direction_step(direction, AXIS_Z);
            centre[i + j * DY + k * DZ] = cell_at(arrays, x + i, y + j, z + k);
        }
    } else {
#pragma GCC unroll 9
        for (int64_t k = -radius; k <= radius; k++) {
            centre[k] = cell_at(arrays, x + k, y, z);
            centre[k * DY] = arrays->from[cell + k * view->stride[AXIS_Y]];
            centre[k * DZ] = arrays->from[cell + k * view->stride[AXIS_Z]];
        }
    }
    return update_at(scheme, centre, 1, DY, DZ, arrays->scale);
}

KERNEL void copy_to_edge(const TileArrays *arrays, const Store *edge, const real *ends, int64_t y,
                         int64_t z) {
    const int64_t end = smaller(arrays->columns.end, edge->cells.high[AXIS_X]);
    for (int64_t x = larger(arrays->columns.begin, edge->cells.low[AXIS_X]); x < end;
         x = next_scalar(x))
        arrays->to[edge_index(arrays->to, &edge->view, x, y, z)] = ends[x];
}

// Redoes the cells that need ghosts, and repeats the outermost columns in the edge stores.
KERNEL void update_edges(Scheme scheme, const TileArrays *arrays, real *ends, int64_t y,
                         int64_t z) {
    const Range columns = arrays->columns;
    const int64_t radius = stencil_radius(scheme.stencil), width = arrays->layout->size[AXIS_X];
    for (int64_t x = columns.begin; x < smaller(columns.end, radius); x = next_scalar(x))
        ends[x] = update_near_edge(scheme, arrays, x, y, z);
    for (int64_t x = larger(columns.begin, width - radius); x < columns.end; x = next_scalar(x))
        ends[x] = update_near_edge(scheme, arrays, x, y, z);
    copy_to_edge(arrays, &arrays->layout->store[STORE_LOW_EDGE], ends, y, z);
    copy_to_edge(arrays, &arrays->layout->store[STORE_HIGH_EDGE], ends, y, z);
}

KERNEL void store_end(StoreLine *store_line, const Row *row, int64_t x, int64_t end) {
    while (x < end) {
        if (x == line_start(x) && x + LINE <= end) {
            store_line(row->to + x, row->ends + x, row->streaming);
            x += LINE;
        } else {
            row->to[x] = row->ends[x];
            x++;
        }
    }
}

KERNEL void finish_row(Scheme scheme, StoreLine *store_line, const TileArrays *arrays,
                       const Row *row, int64_t y, int64_t z) {
    if (arrays->layout->edge_copies)
        update_edges(scheme, arrays, row->ends, y, z);
    store_end(store_line, row, arrays->columns.begin,
              smaller(row->direct.begin, arrays->columns.end));
    store_end(store_line, row, row->direct.end, arrays->columns.end);
}
