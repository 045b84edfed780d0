// The inner loop of every sweep: one row, a cache line at a time.
// Includers define the type `real` first.
#pragma once

#include "cpu/sweeps/row_ends.h"

typedef void RowKernel(const Row *row);

// All planes are computed before any is stored, so that the compiler can share loads among them.
KERNEL void march_direct(Scheme scheme, int steps, int planes, StoreLine *store_line,
                         const Row *shared) {
    const Row row = *shared; // no store can change a copy, so it stays in registers
    for (int64_t x = row.direct.begin; x < row.direct.end; x += LINE) {
        real lines[MAX_PLANES][LINE];
        UNROLLED
        for (int plane = 0; plane < planes; plane++) {
            prefetch_ahead(scheme, steps, &row, x, plane);
            advance_line(scheme, steps, lines[plane], &row, x, plane);
        }
        UNROLLED
        for (int plane = 0; plane < planes; plane++)
            store_line(row.to + plane * row.dz + x, lines[plane], row.streaming);
    }
}

KERNEL void march(Scheme scheme, int steps, StoreLine *store_line, const Row *row) {
    const Range all = row->columns, direct = row->direct;
    // A constant in the kernels that never take more than one.
    const int planes = planes_at_once(stencil_radius(scheme.stencil), steps) > 1 ? row->planes : 1;
    march_end(scheme, steps, planes, store_line, row,
              (Range){all.begin, smaller(direct.begin, all.end)});
    if (planes == MAX_PLANES)
        march_direct(scheme, steps, MAX_PLANES, store_line, row);
    else
        march_direct(scheme, steps, 1, store_line, row);
    march_end(scheme, steps, planes, store_line, row, (Range){direct.end, all.end});
}

KERNEL void march_row(Scheme scheme, StoreLine *store_line, const Row *row) {
    if (!scheme_fuses(scheme) || row->steps == 1)
        march(scheme, 1, store_line, row);
    else if (row->steps == 2)
        march(scheme, 2, store_line, row);
    else if (row->steps == 3)
        march(scheme, 3, store_line, row);
    else
        march(scheme, MAX_FUSE, store_line, row);
}
