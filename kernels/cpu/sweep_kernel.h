// The sweep of one tile. Includers define the type `real` first.
#pragma once

#include "cpu/line.h"

// What a kernel is specialised for: constants, once it is inlined.
typedef struct {
    Stencil stencil;
    StreamLine *stream_line;
} Variant;

// One variable's arrays, and what stays the same throughout a tile.
typedef struct {
    const Layout *layout;
    const real *from;
    real *to;
    real scale;
    bool streams;
    int64_t low, high; // the tile's columns
} Pass;

KERNEL int reach(Stencil stencil) {
    return stencil == STENCIL_BOX27 ? 1 : (int)stencil + 1;
}

KERNEL real cell_at(const Pass *pass, int64_t x, int64_t y, int64_t z) {
    const Layout *layout = pass->layout;
    const int store = x < 0                       ? STORE_LOW_EDGE
                      : x >= layout->size[AXIS_X] ? STORE_HIGH_EDGE
                                                  : STORE_MAIN;
    return pass->from[view_index(&layout->store[store].view, x, y, z)];
}

// The next value of a cell whose stencil reaches into an edge store.
KERNEL real update_near_edge(Stencil stencil, const Pass *pass, int64_t x, int64_t y, int64_t z) {
    enum { DY = 2 * MAX_RADIUS + 1, DZ = DY * DY };
    real cube[DZ * DY], *centre = cube + DZ * DY / 2;
    const int radius = reach(stencil);
    if (stencil == STENCIL_BOX27) {
        for (int k = -1; k <= 1; k++)
            for (int j = -1; j <= 1; j++)
                for (int i = -1; i <= 1; i++)
                    centre[i + j * DY + k * DZ] = cell_at(pass, x + i, y + j, z + k);
    } else {
        const View *view = &pass->layout->store[STORE_MAIN].view;
        const real *cell = pass->from + view_index(view, x, y, z);
        for (int64_t k = -radius; k <= radius; k++) {
            centre[k] = cell_at(pass, x + k, y, z);
            centre[k * DY] = cell[k * view->stride[AXIS_Y]];
            centre[k * DZ] = cell[k * view->stride[AXIS_Z]];
        }
    }
    return stencil_update_at(stencil, centre, 1, DY, DZ, pass->scale);
}

// Vectors read on past the ends of a row, where the main store has no ghosts. This redoes the
// cells that got wrong, and repeats the outermost columns in the edge stores.
KERNEL void mend_edges(Stencil stencil, const Pass *pass, real *line, int64_t x, int64_t y,
                       int64_t z) {
    const Layout *layout = pass->layout;
    const int64_t columns = layout->size[AXIS_X], end = smaller(x + LINE, columns);
    for (int64_t i = x; i < smaller(end, reach(stencil)); i = next_scalar(i))
        line[i - x] = update_near_edge(stencil, pass, i, y, z);
    for (int64_t i = larger(x, columns - reach(stencil)); i < end; i = next_scalar(i))
        line[i - x] = update_near_edge(stencil, pass, i, y, z);
    for (int side = STORE_LOW_EDGE; side <= STORE_HIGH_EDGE; side++) {
        const Store *store = &layout->store[side];
        const int64_t last = smaller(end, store->cells.high[AXIS_X]);
        for (int64_t i = larger(x, store->cells.low[AXIS_X]); i < last; i = next_scalar(i))
            pass->to[view_index(&store->view, i, y, z)] = line[i - x];
    }
}

KERNEL void store_line(Variant variant, bool streams, real *to, const real *line) {
    if (streams)
        variant.stream_line(to, line);
    else
        memcpy(to, line, CACHE_LINE);
}

KERNEL void sweep_row(Variant variant, const Pass *pass, int64_t y, int64_t z) {
    const Layout *layout = pass->layout;
    const View *view = &layout->store[STORE_MAIN].view;
    const int64_t dy = view->stride[AXIS_Y], dz = view->stride[AXIS_Z];
    const real *from = pass->from + view_index(view, 0, y, z);
    real *to = pass->to + view_index(view, 0, y, z);
    const int64_t edge =
        layout->edge_copies ? larger(layout->edge_copies, reach(variant.stencil)) : 0;
    const int64_t low = edge ? larger(pass->low, edge) : pass->low;
    const int64_t high = edge ? smaller(pass->high, layout->size[AXIS_X] - edge) : pass->high;
    for (int64_t x = pass->low & -(int64_t)LINE; x < pass->high; x += LINE) {
        real line[LINE];
        update_line(variant.stencil, line, from + x, 1, dy, dz, pass->scale);
        if (edge && (x < low || x + LINE > high))
            mend_edges(variant.stencil, pass, line, x, y, z);
        if (x >= pass->low && x + LINE <= pass->high)
            store_line(variant, pass->streams, to + x, line);
        else
            for (int64_t i = larger(x, pass->low); i < smaller(x + LINE, pass->high);
                 i = next_scalar(i))
                to[i] = line[i - x];
    }
}

KERNEL void sweep_tile(Variant variant, const SweepArguments *sweep, const Tile *tile) {
    const Box box = tile->box;
    const int64_t offset = tile->variable * sweep->layout.store[STORE_MAIN].view.variable_stride;
    const Pass pass = {.layout = &sweep->layout,
                       .from = (const real *)sweep->from + offset,
                       .to = (real *)sweep->to + offset,
                       .scale = (real)stencil_scale(variant.stencil, sweep->alpha),
                       .streams = sweep->streams,
                       .low = box.low[AXIS_X],
                       .high = box.high[AXIS_X]};
    for (int64_t z = box.low[AXIS_Z]; z < box.high[AXIS_Z]; z++)
        for (int64_t y = box.low[AXIS_Y]; y < box.high[AXIS_Y]; y++)
            sweep_row(variant, &pass, y, z);
}
