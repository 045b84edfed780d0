// Packing, unpacking and walls: runs a list of pieces.
#include "cpu/runtime/lanes.h"
#include "cpu/runtime/stream.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(Move) <= MAX_TASK_BYTES, "a lane must hold it");

// Inlined, so that `bytes` and a short `count` are constants. Values move as bits, of any type.
KERNEL void move_runs(const Move *move, int64_t bytes, int64_t count, char *to, const char *from,
                      int64_t runs) {
    enum { RUNS_AHEAD = 12 };
    const Piece *piece = &move->piece;
    const int64_t from_step = piece->from.stride[0] * bytes, to_step = piece->to.stride[0] * bytes,
                  from_run = piece->from.stride[1] * bytes, to_run = piece->to.stride[1] * bytes;
    const uint64_t sign = (uint64_t)piece->negate << (8 * bytes - 1);
    const bool whole = from_step == bytes && to_step == bytes && !sign;
    for (; runs > 0; runs--, from += from_run, to += to_run) {
        // The short runs of an x face are too far apart for the hardware's prefetcher.
        __builtin_prefetch(from + RUNS_AHEAD * from_run);
        __builtin_prefetch(to + RUNS_AHEAD * to_run, 1);
        if (move->kernel)
            move->kernel(move, to, from, count);
        else if (whole)
            memcpy(to, from, (size_t)(count * bytes));
        else
            for (int64_t i = 0; i < count; i++) {
                uint64_t bits = 0;
                memcpy(&bits, from + i * from_step, (size_t)bytes);
                bits ^= sign;
                memcpy(to + i * to_step, &bits, (size_t)bytes);
            }
    }
}

// A run of an x face is as short as the halo is deep, so a loop over it costs more than its copy.
KERNEL void move_plane(const Move *move, int64_t bytes, int64_t count, char *to, const char *from,
                       int64_t runs) {
    if (count == 2)
        move_runs(move, bytes, 2, to, from, runs);
    else if (count == 3)
        move_runs(move, bytes, 3, to, from, runs);
    else if (count == 4)
        move_runs(move, bytes, 4, to, from, runs);
    else
        move_runs(move, bytes, count, to, from, runs);
}

static int64_t run_move(const Task *task, Range units, bool continues, void *scratch) {
    (void)continues, (void)scratch;
    const Move *move = (const Move *)task;
    const Piece *piece = &move->piece;
    const int64_t bytes = piece->value_bytes, chunks = task->units / piece->variables,
                  variable = units.begin / chunks;
    const Box box = box_chunk(box_of_size(piece->size), CALL_CELLS, units.begin % chunks);
    const char *source = move->from + variable * piece->from.variable_stride * bytes;
    char *target = move->to + variable * piece->to.variable_stride * bytes;
    for (int64_t outer = box.low[2]; outer < box.high[2]; outer++) {
        const char *from = source + view_index(&piece->from, box.low[0], box.low[1], outer) * bytes;
        char *to = target + view_index(&piece->to, box.low[0], box.low[1], outer) * bytes;
        if (bytes == sizeof(double))
            move_plane(move, sizeof(double), box_size(box, 0), to, from, box_size(box, 1));
        else
            move_plane(move, sizeof(float), box_size(box, 0), to, from, box_size(box, 1));
    }
    return 1;
}

// Low for an axis that makes a good inner loop: short strides, and more than one cell.
static int64_t axis_cost(const Piece *piece, int axis) {
    if (piece->size[axis] == 1)
        return INT64_MAX;
    return 2 * llabs(piece->from.stride[axis]) + llabs(piece->to.stride[axis]);
}

static void swap(int64_t values[AXES], int a, int b) {
    const int64_t kept = values[a];
    values[a] = values[b];
    values[b] = kept;
}

static void order_axes(Piece *piece) {
    for (int a = 0; a < AXES; a++) {
        for (int b = a + 1; b < AXES; b++) {
            if (axis_cost(piece, b) >= axis_cost(piece, a))
                continue;
            swap(piece->size, a, b);
            swap(piece->from.stride, a, b);
            swap(piece->to.stride, a, b);
        }
    }
}

void cpu_move_with(Device *device, Lane lane, const Piece *pieces, int count, void *const buffers[],
                   RunKernel *kernel, double scale) {
    for (const Piece *piece = pieces; piece < pieces + count; piece++) {
        const int64_t bytes =
            box_cells(box_of_size(piece->size)) * piece->variables * piece->value_bytes;
        Move move = {{.bytes = bytes, .run = run_move}, *piece, buffers[piece->from_buffer],
                     buffers[piece->to_buffer],         kernel, .scale = scale};
        memcpy(move.neighbour, piece->from.stride, sizeof move.neighbour);
        order_axes(&move.piece);
        move.task.units =
            piece->variables * box_chunk_count(box_of_size(move.piece.size), CALL_CELLS);
        if (bytes)
            lanes_add(device, lane, &move.task, sizeof move);
    }
    lanes_launch(device);
}
