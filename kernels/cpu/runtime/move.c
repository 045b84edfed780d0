// Packing, unpacking and walls: runs a list of pieces.
#include "cpu/runtime/lanes.h"
#include "cpu/runtime/stream.h"

#include <string.h>

_Static_assert(sizeof(Move) <= MAX_TASK_BYTES, "a lane must hold it");

// The two inner loops. Their strides are in bytes.
typedef struct {
    char *to;
    const char *from;
    Loop run, runs;
} Plane;

// The short runs of an x face are too far apart for the hardware's prefetcher.
KERNEL void next_run(Plane *plane) {
    enum { RUNS_AHEAD = 12 };
    plane->from += plane->runs.from;
    plane->to += plane->runs.to;
    __builtin_prefetch(plane->from + RUNS_AHEAD * plane->runs.from);
    __builtin_prefetch(plane->to + RUNS_AHEAD * plane->runs.to, 1);
}

// Two copies of `part` bytes, which may overlap, make a run that is up to twice as long.
KERNEL void copy_runs(Plane plane, size_t bytes, size_t part) {
    for (int64_t left = plane.runs.size; left; left--, next_run(&plane)) {
        memcpy(plane.to, plane.from, part);
        if (bytes != part)
            memcpy(plane.to + bytes - part, plane.from + bytes - part, part);
    }
}

// A run of an x face is as short as the halo is deep, so a call of memcpy costs more than its copy.
static void copy_plane(Plane plane) {
    const size_t bytes = (size_t)(plane.run.size * plane.run.to);
    if (bytes < 4 || bytes > 128)
        copy_runs(plane, bytes, bytes);
    else if (bytes < 8)
        copy_runs(plane, bytes, 4);
    else if (bytes < 16)
        copy_runs(plane, bytes, 8);
    else if (bytes < 32)
        copy_runs(plane, bytes, 16);
    else if (bytes < 64)
        copy_runs(plane, bytes, 32);
    else
        copy_runs(plane, bytes, 64);
}

// Inlined, so that all but the plane are constants.
KERNEL void move_numbers(Plane plane, Number number, bool negate, bool adds) {
    const size_t bytes = (size_t)number_bytes(number);
    for (int64_t left = plane.runs.size; left; left--, next_run(&plane))
        for (int64_t i = 0; i < plane.run.size; i++) {
            uint64_t bits = 0, held = 0;
            memcpy(&bits, plane.from + i * plane.run.from, bytes);
            bits = negate ? number_negated(number, bits) : bits;
            if (adds) {
                memcpy(&held, plane.to + i * plane.run.to, bytes);
                bits = number_sum(number, held, bits);
            }
            memcpy(plane.to + i * plane.run.to, &bits, bytes);
        }
}

KERNEL void move_plane_of(Plane plane, const Move *move, Number number) {
    if (move->adds)
        move_numbers(plane, number, move->negate, true);
    else if (move->negate)
        move_numbers(plane, number, true, false);
    else
        move_numbers(plane, number, false, false);
}

static void move_plane(Plane plane, const Move *move) {
    const int bytes = number_bytes(move->number);
    if (move->kernel)
        for (int64_t left = plane.runs.size; left; left--, next_run(&plane))
            move->kernel(move, plane.to, plane.from, plane.run.size);
    else if (plane.run.from == bytes && plane.run.to == bytes && !move->negate && !move->adds)
        copy_plane(plane);
    else if (move->number == NUMBER_FLOAT64)
        move_plane_of(plane, move, NUMBER_FLOAT64);
    else if (move->number == NUMBER_FLOAT32)
        move_plane_of(plane, move, NUMBER_FLOAT32);
    else
        move_plane_of(plane, move, move->number);
}

static Box inner_loops(const Loop loop[LOOPS]) {
    return (Box){.high = {loop[0].size, loop[1].size, loop[2].size}};
}

// A unit is a chunk of the three inner loops, in one turn of the two outer ones.
static int64_t run_move(const Task *task, Range units, bool continues, void *scratch) {
    (void)continues, (void)scratch;
    const Move *move = (const Move *)task;
    const Loop *loop = move->loops.loop;
    const int64_t bytes = number_bytes(move->number), outer = units.begin / move->chunks;
    const Box box = box_chunk(inner_loops(loop), CALL_CELLS, units.begin % move->chunks);
    const int64_t at[LOOPS] = {box.low[0], box.low[1], box.low[2], outer % loop[3].size,
                               outer / loop[3].size};
    Plane plane = {move->to, move->from,
                   .run = {box_size(box, 0), loop[0].from * bytes, loop[0].to * bytes},
                   .runs = {box_size(box, 1), loop[1].from * bytes, loop[1].to * bytes}};
    for (int i = 0; i < LOOPS; i++) {
        plane.from += at[i] * loop[i].from * bytes;
        plane.to += at[i] * loop[i].to * bytes;
    }
    for (int64_t left = box_size(box, 2); left; left--) {
        move_plane(plane, move);
        plane.from += loop[2].from * bytes;
        plane.to += loop[2].to * bytes;
    }
    return 1;
}

static void add_move(Device *device, Lane lane, const Piece *piece, void *const buffers[],
                     RunKernel *kernel, double scale) {
    const int64_t bytes =
        box_cells(box_of_size(piece->size)) * piece->variables * piece->value_bytes;
    if (!bytes)
        return;
    Move move = {{.bytes = bytes, .run = run_move},
                 piece_loops(piece),
                 (char *)buffers[piece->from_buffer] + piece->from.origin * piece->value_bytes,
                 (char *)buffers[piece->to_buffer] + piece->to.origin * piece->value_bytes,
                 .number = piece->number,
                 .negate = piece->negate,
                 .adds = piece->adds,
                 .kernel = kernel,
                 .scale = scale};
    memcpy(move.neighbour, piece->from.stride, sizeof move.neighbour);
    const Loop *loop = move.loops.loop;
    move.chunks = box_chunk_count(inner_loops(loop), CALL_CELLS);
    move.task.units = move.chunks * loop[3].size * loop[4].size;
    lanes_add(device, lane, &move.task, sizeof move);
}

void cpu_move_with(Device *device, Lane lane, const Piece *pieces, int count, void *const buffers[],
                   RunKernel *kernel, double scale) {
    for (int turn = 0, turns = pieces_turns(pieces, count); turn < turns; turn++) {
        for (const Piece *piece = pieces; piece < pieces + count; piece++)
            if (piece->turn == turn)
                add_move(device, lane, piece, buffers, kernel, scale);
        lanes_launch(device);
    }
}
