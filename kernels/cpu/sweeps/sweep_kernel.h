// The sweep of one tile, around the row kernel that is specialised for it. Includers define the
// type `real` first.
#pragma once

#include "cpu/sweeps/row_kernel.h"

enum { PREFETCH_CELLS = 4096 / sizeof(real) };

// The whole lines of the tile that have nothing to do with an edge store.
static Range direct_lines(const SweepArguments *sweep, Range range) {
    const Layout *layout = &sweep->layout;
    if (layout->edge_copies) {
        const int64_t edge = larger(layout->edge_copies, sweep->radius);
        range.begin = larger(range.begin, edge);
        range.end = smaller(range.end, layout->size[AXIS_X] - edge);
    }
    range.begin = line_start(range.begin + LINE - 1);
    range.end = larger(range.begin, line_start(range.end));
    return range;
}

// A tile touches too little of an edge store for the hardware's prefetcher. It reads the ghosts
// there, and writes the copies.
KERNEL void prefetch_edges(const Layout *layout, const real *from, const real *to, Box box,
                           int64_t z) {
    for (const Store *edge = layout->store + STORE_LOW_EDGE; edge < layout->store + STORES; edge++)
        for (int64_t x = edge->cells.low[AXIS_X]; x < edge->cells.high[AXIS_X]; x++) {
            const real *field = x < 0 || x >= layout->size[AXIS_X] ? from : to;
            for (int64_t y = line_start(box.low[AXIS_Y]); y < box.high[AXIS_Y] + LINE; y += LINE)
                __builtin_prefetch(field + view_index(&edge->view, x, y, z), FOR_READING, TO_L2);
        }
}

// In a fused tile, each step needs the one before it a plane higher and a cell further out. The
// rows around the tile and the planes below it thus take fewer steps, and their results stay in
// scratch.
static void sweep_margin(RowKernel *kernel, Row row, int64_t steps_short) {
    row.steps -= (int)steps_short;
    row.to = row.oldest + (row.steps - 1L) * SCRATCH_LEVEL;
    row.direct = row.columns;
    row.streaming = false;
    kernel(&row);
}

// One copy serves every stencil and instruction set.
__attribute__((noinline)) static void sweep_tile(RowKernel *kernel, const SweepArguments *sweep,
                                                 const Tile *tile) {
    const Box box = tile->box;
    const Store *store = sweep->layout.store;
    const View view = store[STORE_MAIN].view;
    const int64_t offset = tile->variable * view.variable_stride, margin = sweep->steps - 1;
    const real *from = (const real *)sweep->from + offset;
    real *to = (real *)sweep->to + offset;
    const Range owned = {box.low[AXIS_X], box.high[AXIS_X]};
    Row row = {.layout = &sweep->layout,
               .dy = view.stride[AXIS_Y],
               .dz = view.stride[AXIS_Z],
               .edge_dx = store[STORE_LOW_EDGE].view.stride[AXIS_X],
               .edge_dz = store[STORE_LOW_EDGE].view.stride[AXIS_Z],
               .scale = (real)sweep->scale,
               .steps = sweep->steps,
               .columns = {line_start(owned.begin - margin), owned.end + margin},
               .owned = owned,
               .direct = direct_lines(sweep, owned),
               .streaming = sweep->streaming,
               .weights_dz = sweep->weights.plane};
    const int planes = planes_at_once(sweep->radius, sweep->steps);
    const int64_t first_row = box.low[AXIS_Y] - margin, end_row = box.high[AXIS_Y] + margin;
    const int64_t rows_ahead =
        smaller(end_row - first_row, divide_up(PREFETCH_CELLS, box_size(box, AXIS_X)));
    for (int64_t z = box.low[AXIS_Z] - (tile->continues ? 0 : 2 * margin); z < box.high[AXIS_Z];
         z += row.planes) {
        row.planes = z + planes <= box.high[AXIS_Z] ? planes : 1;
        for (int plane = 0; plane < row.planes; plane++)
            prefetch_edges(row.layout, from, to, box, z + row.planes + plane);
        for (int64_t y = first_row; y < end_row; y++) {
            // After the last rows of these planes come the first of the next.
            row.ahead = rows_ahead * row.dy;
            if (y + rows_ahead >= end_row)
                row.ahead += row.planes * row.dz - (end_row - first_row) * row.dy;
            const int64_t start = view_index(&view, 0, y, z);
            row.from = from + start + margin * row.dz;
            if (margin) {
                // Scratch has two lines to spare on either side of the tile.
                real *levels = (real *)tile->scratch + 2L * LINE - line_start(owned.begin) +
                               (y - first_row) * SCRATCH_DY;
                row.middle = levels + (z & 1) * SCRATCH_PLANE;
                row.oldest = levels + (~z & 1) * SCRATCH_PLANE;
                const int64_t outside = larger(box.low[AXIS_Y] - y, y + 1 - box.high[AXIS_Y]);
                const int64_t steps_short = larger(outside, (box.low[AXIS_Z] - z + 1) / 2);
                if (steps_short > 0) {
                    sweep_margin(kernel, row, steps_short);
                    continue;
                }
            }
            row.to = to + start;
            if (sweep->weights.origin)
                row.weights = (const real *)sweep->weights.origin + y * sweep->weights.row +
                              z * sweep->weights.plane;
            row.low_edge = view_index(&store[STORE_LOW_EDGE].view, 0, y, z) - start;
            row.high_edge = view_index(&store[STORE_HIGH_EDGE].view, 0, y, z) - start;
            kernel(&row);
        }
    }
}
