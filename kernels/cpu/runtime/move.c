// Packing, unpacking and walls: runs a list of pieces.
#include "cpu/runtime/lanes.h"
#include "cpu/runtime/stream.h"

#include <string.h>

_Static_assert(sizeof(Move) <= MAX_TASK_BYTES, "a lane must hold it");

// The two inner loops, and how far into each member they begin, in bytes.
typedef struct {
    int64_t to, from;
    Loop run, runs;
    int members;
    const Move *move;
} Plane;

// The short runs of an x face are too far apart for the hardware's prefetcher.
enum { RUNS_AHEAD = 12 };

#define FOR_EACH_RUN(plane, to, from, body)                                                        \
    for (int64_t left = (plane).runs.size; left;                                                   \
         left--, (plane).from += (plane).runs.from, (plane).to += (plane).runs.to)                 \
        for (int member = 0; member < (plane).members; member++) {                                 \
            const char *const from = (plane).move->from[member] + (plane).from;                    \
            char *const to = (plane).move->to[member] + (plane).to;                                \
            __builtin_prefetch((from) + RUNS_AHEAD * (plane).runs.from);                           \
            __builtin_prefetch((to) + RUNS_AHEAD * (plane).runs.to, 1);                            \
            body;                                                                                  \
        }

// Two copies of `part` bytes, which may overlap, make a run that is up to twice as long.
KERNEL void copy_run(char *to, const char *from, size_t bytes, size_t part) {
    memcpy(to, from, part);
    if (bytes != part)
        memcpy(to + bytes - part, from + bytes - part, part);
}

KERNEL void copy_runs(Plane plane, size_t bytes, size_t part) {
    FOR_EACH_RUN(plane, to, from, copy_run(to, from, bytes, part))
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

// Inlined, so that the last three are constants.
KERNEL void move_run(char *to, const char *from, Loop run, Number number, bool negate, bool adds) {
    const size_t bytes = (size_t)number_bytes(number);
    for (int64_t i = 0; i < run.size; i++) {
        uint64_t bits = 0, held = 0;
        memcpy(&bits, from + i * run.from, bytes);
        bits = negate ? number_negated(number, bits) : bits;
        if (adds) {
            memcpy(&held, to + i * run.to, bytes);
            bits = number_sum(number, held, bits);
        }
        memcpy(to + i * run.to, &bits, bytes);
    }
}

KERNEL void move_numbers(Plane plane, Number number, bool negate, bool adds) {
    FOR_EACH_RUN(plane, to, from, move_run(to, from, plane.run, number, negate, adds))
}

static void compute_plane(Plane plane){
    FOR_EACH_RUN(plane, to, from, plane.move->kernel(plane.move, to, from, plane.run.size))}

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
        compute_plane(plane);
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
    const Loop *loop = move->loop;
    const int64_t bytes = number_bytes(move->number), outer = units.begin / move->chunks;
    const Box box = box_chunk(inner_loops(loop), CALL_CELLS, units.begin % move->chunks);
    const int64_t at[LOOPS] = {box.low[0], box.low[1], box.low[2], outer % loop[3].size,
                               outer / loop[3].size};
    Plane plane = {.move = move,
                   .members = move->count,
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

typedef struct {
    Mover mover;
    Device *device;
    Lane lane;
    RunKernel *kernel;
    double scale;
} CpuMover;

static void add_group(Mover *mover, const Group *group) {
    const CpuMover *own = (const CpuMover *)mover;
    const Piece *piece = group->first;
    const Loop *loop = group->loop;
    Move move = {.task.run = run_move,
                 .chunks = box_chunk_count(inner_loops(loop), CALL_CELLS),
                 .number = piece->number,
                 .negate = piece->negate,
                 .adds = piece->adds,
                 .kernel = own->kernel,
                 .scale = own->scale};
    memcpy(move.loop, loop, sizeof move.loop);
    memcpy(move.neighbour, piece->from.stride, sizeof move.neighbour);
    move.task.units = move.chunks * loop[3].size * loop[4].size;
    for (int i = 0; i < group->count; i++) {
        move.from[move.count] = group->member[i].from;
        move.to[move.count++] = group->member[i].to;
        if ((i + 1) % group->abreast && move.count < MOST_ABREAST)
            continue;
        move.task.bytes = move.count * box_cells(box_of_size(piece->size)) * piece->variables *
                          piece->value_bytes;
        lanes_add(own->device, own->lane, &move.task, sizeof move);
        move.count = 0;
    }
}

static void launch(Mover *mover) {
    lanes_launch(((CpuMover *)mover)->device);
}

void cpu_move_with(Device *device, Lane lane, const Piece *pieces, int count, void *const buffers[],
                   RunKernel *kernel, double scale) {
    CpuMover own = {{add_group, launch, .with_spare = false}, device, lane, kernel, scale};
    move_in_groups(&own.mover, pieces, count, buffers);
}
