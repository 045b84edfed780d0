#include "cpu/sweeps/tiles.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    KIB = 1024,
    MIB = KIB * KIB,
    CALL_CELLS = 8192,      // enough for one call of a kernel to hide its own cost
    COPY_BYTES = 509 * KIB, // no power of two, or the runs of a streaming copy would collide

    FEWEST_ROWS = 8,    // of a tile, or its margins would outweigh it
    FEWEST_PLANES = 32, // likewise
    ROWS_PER_MARGIN = 24,
};

static int64_t cache_bytes(int level, int64_t least, int64_t most) {
    int64_t bytes = 0; // unknown on most Arm systems, and outside glibc
#ifdef _SC_LEVEL2_CACHE_SIZE
    bytes = sysconf(level == 2 ? _SC_LEVEL2_CACHE_SIZE : _SC_LEVEL3_CACHE_SIZE);
#endif
    return larger(least, smaller(bytes, most));
}

Workshop workshop_create(const BackendOptions *options) {
    Simd simd;
    Error error;
    if (!simd_choose(&simd, &error))
        fatal("%s", error.text);
    const int threads = (int)larger(1, options->threads);
    const bool single = options->precision == PRECISION_SINGLE;
    return (Workshop){
        .kernels = &(single ? kernels_single : kernels_double)[simd][options->stencil],
        .team = {threads, options->shares_cores},
        .alpha = options->alpha,
        // Short enough for messages to keep moving, but each slice ends in a barrier of the
        // threads.
        .slice_seconds = options->without_messages ? 20e-3 : 200e-6,
        .radius = stencil_radius(options->stencil),
        .variables = options->variables,
        .value_bytes = (int64_t)precision_bytes(options->precision),
        .tile_bytes = cache_bytes(2, 512L * KIB, 2L * MIB) * 3 / 4,
        .stream_bytes = cache_bytes(3, 8L * MIB, 8L * MIB * threads),
    };
}

// Tiles start on a cache line, so that no two threads write the same one.
static int64_t first_column(const Workshop *shop, Box box) {
    return box.low[AXIS_X] & -(CACHE_LINE / shop->value_bytes);
}

static int64_t run_sweep(const Workshop *shop, const Task *task, Range units, bool continues,
                         void *scratch) {
    const SweepTask *sweep = &task->sweep;
    const int64_t plane = units.begin % sweep->shape[AXIS_Z];
    int64_t index = units.begin / sweep->shape[AXIS_Z];
    Box box;
    for (int axis = 0; axis < AXES; axis++) {
        const int64_t start = axis ? sweep->box.low[axis] : first_column(shop, sweep->box);
        box.low[axis] = start + index % sweep->count[axis] * sweep->shape[axis];
        box.high[axis] = box.low[axis] + sweep->shape[axis];
        index /= sweep->count[axis];
    }
    const int64_t wanted = divide_up(CALL_CELLS, sweep->shape[AXIS_X] * sweep->shape[AXIS_Y]);
    const int64_t planes =
        smaller(smaller(wanted, units.end - units.begin), sweep->shape[AXIS_Z] - plane);
    box.low[AXIS_Z] += plane;
    box.high[AXIS_Z] = box.low[AXIS_Z] + planes;
    const Tile tile = {box_intersect(box, sweep->box), (int)index, continues && plane, scratch};
    if (box_cells(tile.box))
        shop->kernels->sweep(&sweep->arguments, &tile);
    return planes;
}

// The most rows for which all the planes that a thread is working on stay in its cache.
static int64_t rows_in_cache(const Workshop *shop, int64_t row_bytes, int64_t steps) {
    const int64_t planes = 2 * shop->radius + 1 + SCRATCH_PLANES * (steps - 1);
    return shop->tile_bytes / (planes * (row_bytes + CACHE_LINE)) - 2 * steps;
}

// Rows stay as long as they can, for the prefetcher.
static int64_t tile_row_bytes(const Workshop *shop, int64_t steps) {
    if (steps > 1)
        return FUSED_ROW_BYTES;
    int64_t row_bytes = TILE_ROW_BYTES;
    while (rows_in_cache(shop, row_bytes, steps) < FEWEST_ROWS)
        row_bytes -= KIB;
    return row_bytes;
}

// A fused tile computes its margin again, which costs more than spilling into the last cache.
static int64_t tile_rows(const Workshop *shop, int64_t row_bytes, int64_t steps) {
    const int64_t rows = rows_in_cache(shop, row_bytes, steps);
    return steps > 1 ? smaller(larger(rows, ROWS_PER_MARGIN * (steps - 1)), FUSED_ROWS) : rows;
}

// Equal parts of at most `most`.
static void cut_axis(SweepTask *sweep, int axis, int64_t size, int64_t most, int64_t multiple) {
    const int64_t parts = larger(1, divide_up(size, most));
    sweep->shape[axis] = larger(1, round_up(divide_up(size, parts), multiple));
    sweep->count[axis] = divide_up(size, sweep->shape[axis]);
}

// Along z, a thread's tiles cover the slab that it touched first.
static void choose_tiles(const Workshop *shop, SweepTask *sweep) {
    const Box box = sweep->box;
    const int64_t steps = sweep->arguments.steps, bytes = shop->value_bytes;
    const int64_t columns = box.high[AXIS_X] - first_column(shop, box);
    cut_axis(sweep, AXIS_X, columns, tile_row_bytes(shop, steps) / bytes, CACHE_LINE / bytes);
    cut_axis(sweep, AXIS_Y, box_size(box, AXIS_Y),
             tile_rows(shop, sweep->shape[AXIS_X] * bytes, steps), 1);
    const int64_t planes = box_size(box, AXIS_Z);
    cut_axis(sweep, AXIS_Z, planes,
             larger(FEWEST_PLANES, divide_up(planes * shop->variables, shop->team.threads)), 1);
}

Task task_sweep(const Workshop *shop, const Sweep *sweep, Box box, const void *from, void *to) {
    const Layout *layout = sweep->layout;
    const int64_t row_bytes = layout->store[STORE_MAIN].view.stride[AXIS_Y] * shop->value_bytes;
    const bool streams =
        layout->elements * shop->value_bytes > shop->stream_bytes && row_bytes % CACHE_LINE == 0;
    Task task = {.bytes = box_cells(box) * shop->variables * shop->value_bytes,
                 .extra_runs = sweep->extra_runs,
                 .needs_scratch = sweep->steps > 1,
                 .run = run_sweep,
                 .sweep = {{shop->alpha, sweep->steps, streams, *layout, from, to}, box}};
    choose_tiles(shop, &task.sweep);
    const int64_t *count = task.sweep.count;
    task.units =
        shop->variables * count[AXIS_X] * count[AXIS_Y] * count[AXIS_Z] * task.sweep.shape[AXIS_Z];
    return task;
}

static int variables_of(const Workshop *shop, const Piece *piece) {
    return piece->one_variable ? 1 : shop->variables;
}

static int64_t run_move(const Workshop *shop, const Task *task, Range units, bool continues,
                        void *scratch) {
    (void)continues, (void)scratch;
    const int64_t chunks = task->units / variables_of(shop, &task->move.piece);
    const Box box = box_chunk(box_of_size(task->move.piece.size), CALL_CELLS, units.begin % chunks);
    shop->kernels->move(&task->move, box, (int)(units.begin / chunks));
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

Task task_move(const Workshop *shop, const Piece *piece, void *const buffers[BUFFERS]) {
    const int variables = variables_of(shop, piece);
    Task task = {.bytes = box_cells(box_of_size(piece->size)) * variables * shop->value_bytes,
                 .run = run_move,
                 .move = {.alpha = shop->alpha,
                          .piece = *piece,
                          .from = buffers[piece->from_buffer],
                          .to = buffers[piece->to_buffer]}};
    memcpy(task.move.neighbour, piece->from.stride, sizeof task.move.neighbour);
    order_axes(&task.move.piece);
    task.units = variables * box_chunk_count(box_of_size(task.move.piece.size), CALL_CELLS);
    return task;
}

static int64_t run_copy(const Workshop *shop, const Task *task, Range units, bool continues,
                        void *scratch) {
    (void)continues, (void)scratch;
    const int64_t first = units.begin * COPY_BYTES;
    const size_t bytes = (size_t)smaller(COPY_BYTES, task->bytes - first);
    char *to = (char *)task->copy.to + first;
    const char *from = (const char *)task->copy.from + first;
    if (task->copy.streams)
        shop->kernels->stream(to, from, bytes);
    else
        memcpy(to, from, bytes);
    return 1;
}

Task task_copy(void *to, const void *from, size_t bytes, bool streams) {
    return (Task){.units = divide_up((int64_t)bytes, COPY_BYTES),
                  .bytes = (int64_t)bytes,
                  .run = run_copy,
                  .copy = {to, from, streams}};
}
