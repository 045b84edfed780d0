// The sweep of one tile, around the two kernels that are specialised for it. Includers define the
// type `real` first.
#pragma once

#include "cpu/sweeps/row_ends.h"

enum { PREFETCH_CELLS = 2048 / sizeof(real) };

// Buffers have two lines to spare on either side of the tile.
static real *column_zero(real *buffer, const TileArrays *arrays) {
    return buffer + 2L * LINE - line_start(arrays->columns.begin);
}

// The whole lines of the tile that have nothing to do with an edge store.
static Range direct_lines(int radius, const TileArrays *arrays) {
    const Layout *layout = arrays->layout;
    Range range = arrays->columns;
    if (layout->edge_copies) {
        const int64_t edge = larger(layout->edge_copies, radius);
        range.begin = larger(range.begin, edge);
        range.end = smaller(range.end, layout->size[AXIS_X] - edge);
    }
    range.begin = line_start(range.begin + LINE - 1);
    range.end = larger(range.begin, line_start(range.end));
    return range;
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
__attribute__((noinline)) static void sweep_tile(RowKernel *kernel, EndsKernel *finish,
                                                 const SweepArguments *sweep, const Tile *tile) {
    const Box box = tile->box;
    const View view = sweep->layout.store[STORE_MAIN].view;
    const int64_t offset = tile->variable * view.variable_stride, margin = sweep->steps - 1;
    const TileArrays arrays = {&sweep->layout,
                               (const real *)sweep->from + offset,
                               (real *)sweep->to + offset,
                               (real)sweep->scale,
                               {box.low[AXIS_X], box.high[AXIS_X]}};
    _Alignas(CACHE_LINE) real ends[TILE_ROW_BYTES / sizeof(real) + 4L * LINE];
    Row row = {.dy = view.stride[AXIS_Y],
               .dz = view.stride[AXIS_Z],
               .scale = arrays.scale,
               .steps = sweep->steps,
               .columns = {line_start(arrays.columns.begin - margin), arrays.columns.end + margin},
               .direct = direct_lines(sweep->radius, &arrays),
               .ends = column_zero(ends, &arrays),
               .streaming = sweep->streaming};
    const int64_t first_row = box.low[AXIS_Y] - margin, end_row = box.high[AXIS_Y] + margin;
    const int64_t rows_ahead =
        smaller(end_row - first_row, divide_up(PREFETCH_CELLS, box_size(box, AXIS_X)));
    for (int64_t z = box.low[AXIS_Z] - (tile->continues ? 0 : 2 * margin); z < box.high[AXIS_Z];
         z++) {
        for (int64_t y = first_row; y < end_row; y++) {
            // After a plane's last rows come the first of the next.
            row.ahead = rows_ahead * row.dy;
            if (y + rows_ahead >= end_row)
                row.ahead += row.dz - (end_row - first_row) * row.dy;
            row.from = arrays.from + view_index(&view, 0, y, z + margin);
            if (margin) {
                real *planes = column_zero(tile->scratch, &arrays) + (y - first_row) * SCRATCH_DY;
                row.middle = planes + (z & 1) * SCRATCH_PLANE;
                row.oldest = planes + (~z & 1) * SCRATCH_PLANE;
                const int64_t outside = larger(box.low[AXIS_Y] - y, y + 1 - box.high[AXIS_Y]);
                const int64_t steps_short = larger(outside, (box.low[AXIS_Z] - z + 1) / 2);
                if (steps_short > 0) {
                    sweep_margin(kernel, row, steps_short);
                    continue;
                }
            }
            row.to = arrays.to + view_index(&view, 0, y, z);
            kernel(&row);
            finish(&arrays, &row, y, z);
        }
    }
}
