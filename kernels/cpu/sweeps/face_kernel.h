// The move of part of one piece. Includers define the type `real` first.
#pragma once

#include "cpu/sweeps/line.h"

// One line's worth of cells, where both sides are contiguous.
KERNEL void move_line(Stencil stencil, const MoveArguments *move, real *to, const real *from,
                      real scale) {
    const int64_t *strides = move->neighbour;
    if (move->piece.update)
        update_line(stencil, to, from, strides[AXIS_X], strides[AXIS_Y], strides[AXIS_Z], scale);
    else
        memcpy(to, from, CACHE_LINE);
    if (move->piece.negate)
        for (int i = 0; i < LINE; i++)
            to[i] = -to[i];
}

KERNEL void move_run(Stencil stencil, const MoveArguments *move, real *to, const real *from,
                     int64_t count, real scale) {
    const int64_t from_step = move->piece.from.stride[0], to_step = move->piece.to.stride[0];
    const int64_t *strides = move->neighbour;
    int64_t i = 0;
    if (from_step == 1 && to_step == 1)
        for (; i + LINE <= count; i += LINE)
            move_line(stencil, move, to + i, from + i, scale);
    for (; i < count; i = next_scalar(i)) {
        const real *cell = from + i * from_step;
        const real value = move->piece.update
                               ? stencil_update_at(stencil, cell, strides[AXIS_X], strides[AXIS_Y],
                                                   strides[AXIS_Z], scale)
                               : *cell;
        to[i * to_step] = move->piece.negate ? -value : value;
    }
}

KERNEL void move_box(Stencil stencil, const MoveArguments *move, Box box, int variable) {
    enum { RUNS_AHEAD = 12 };
    const View source = move->piece.from, target = move->piece.to;
    const real *from = (const real *)move->from + variable * source.variable_stride;
    real *to = (real *)move->to + variable * target.variable_stride;
    const real scale = (real)stencil_scale(stencil, move->alpha);
    for (int64_t outer = box.low[2]; outer < box.high[2]; outer++) {
        for (int64_t middle = box.low[1]; middle < box.high[1]; middle++) {
            const real *run_from = from + view_index(&source, box.low[0], middle, outer);
            real *run_to = to + view_index(&target, box.low[0], middle, outer);
            // The short runs of an x face are too far apart for the hardware's prefetcher.
            __builtin_prefetch(run_from + RUNS_AHEAD * source.stride[1]);
            __builtin_prefetch(run_to + RUNS_AHEAD * target.stride[1], 1);
            move_run(stencil, move, run_to, run_from, box_size(box, 0), scale);
        }
    }
}
