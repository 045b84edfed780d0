// What the CPU's runtime offers its kernels, beyond device.h.
#pragma once

#include "cpu/runtime/team.h"
#include "device/groups.h"

// Work, cut into units: a few microseconds each, independent of each other, and numbered so that a
// run of them stays close together in memory. It is the first member of a struct with the
// arguments.
typedef struct Task Task;
struct Task {
    int64_t units, bytes;
    int extra_runs;       // each thread does its share this many times more
    size_t scratch_bytes; // for each thread; the same in all tasks that need any
    // Does the first units of the range, at least one, and returns how many. `continues` says that
    // the last call with this scratch did the unit before them.
    int64_t (*run)(const Task *task, Range units, bool continues, void *scratch);
};

enum {
    MAX_TASK_BYTES = 640,
    CALL_CELLS = 8192, // enough for one call of a kernel to hide its own cost
};

// Copies the struct of `bytes` that the task begins. Tasks that are independent of each other make
// one launch, which lanes_launch() closes.
void lanes_add(Device *device, Lane lane, const Task *task, size_t bytes);
void lanes_launch(Device *device);
Team lanes_team(const Device *device);

// A device with its lanes, events, progress() and free(), but no other operation yet.
Device *lanes_create(const DeviceOptions *options);

// For tests. From now on progress() ignores priorities: it picks among the runnable lanes in an
// order that depends only on the seed, and cuts its slices by count, not by the clock.
void lanes_scramble(Device *device, uint64_t seed);

// Pieces of a move that lie abreast.
enum { MOST_ABREAST = 16 };
typedef struct Move Move;
typedef void RunKernel(const Move *move, void *to, const void *from, int64_t count);
struct Move {
    Task task;
    Loop loop[LOOPS];
    int count;
    const char *from[MOST_ABREAST];
    char *to[MOST_ABREAST];
    int64_t chunks; // of the three inner loops
    Number number;
    bool negate, adds;
    RunKernel *kernel;       // computes a run of cells along the first loop; NULL copies them
    int64_t neighbour[AXES]; // for the kernel: the strides of `from` along the axes,
    double scale;            // and a number of its own
};

// Device.move, with a kernel in place of the copy.
void cpu_move_with(Device *device, Lane lane, const Piece *pieces, int count, void *const buffers[],
                   RunKernel *kernel, double scale);
