// Cuts a box of a sweep, a piece of a move or a copy into units: a few microseconds of work each,
// independent of each other, and numbered so that a run of them stays close together in memory.
#pragma once

#include "cpu/runtime/team.h"
#include "cpu/sweeps/kernels.h"

// What every task of one backend has in common.
typedef struct {
    const Kernels *kernels;
    Team team;
    double alpha;
    double slice_seconds;
    int radius, variables;
    int64_t value_bytes;
    int64_t tile_bytes;   // the cache that a thread's planes may fill
    int64_t stream_bytes; // arrays larger than this will not stay in any cache
} Workshop;

Workshop workshop_create(const BackendOptions *options);

typedef struct {
    SweepArguments arguments;
    Box box;
    int64_t shape[AXES], count[AXES]; // of its tiles; a unit is one plane of a tile
} SweepTask;

typedef struct {
    void *to;
    const void *from;
    bool streams;
} CopyTask;

typedef struct Task Task;
struct Task {
    int64_t units, bytes;
    int extra_runs; // each thread does its share this many times more
    bool needs_scratch;
    // Does the first units of the range, at least one, and returns how many. `continues` says that
    // the last call with this scratch did the unit before them.
    int64_t (*run)(const Workshop *shop, const Task *task, Range units, bool continues,
                   void *scratch);
    union {
        SweepTask sweep;
        MoveArguments move;
        CopyTask copy;
    };
};

// The box and the piece must not be empty.
Task task_sweep(const Workshop *shop, const Sweep *sweep, Box box, const void *from, void *to);
Task task_move(const Workshop *shop, const Piece *piece, void *const buffers[BUFFERS]);
Task task_copy(void *to, const void *from, size_t bytes, bool streams);
