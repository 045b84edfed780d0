// One rank's field, its backend and its transport. Functions are collective unless they say not.
#pragma once

#include "device/machine.h"
#include "halo/plan.h"
#include "halo/trace.h"
#include "io/field_access.h"

typedef struct Transport Transport;
typedef struct Replay Replay;

// Analysis times parts of the step alone. Those leave the field meaningless, but finite.
typedef enum {
    PARTS_BULK = 1, // couples no ranks
    PARTS_EXCHANGE = 2,
    PARTS_ALL = PARTS_BULK | PARTS_EXCHANGE,
} Parts;

// The host queues at most this many strides ahead of the device.
enum { STRIDES_AHEAD = 3 };

// Messages that one kernel launch packs.
typedef struct {
    Pieces pieces;
    Event *packed;
} PackBatch;

typedef struct {
    const Config *config;
    const Decomposition *split;
    const Machine *machine;
    Backend *backend;
    HaloPlan *plan;
    Transport *transport;

    // Change these three only while the lanes are idle, and put them back.
    Schedule schedule;
    Parts parts;
    Trace *trace; // steps are not replayed from a graph while this is set

    void *field[2];
    int current;                 // the field that holds the latest step
    Passes passes[MAX_FUSE + 1]; // by the steps they take
    int batch_count;
    PackBatch batch[DIRECTIONS];
    Event *packed[DIRECTIONS]; // its batch's event
    Event *boundary_done, *bulk_done, *ghosts_filled, *drained;
    int stride_exchanges;
    int64_t strides_queued;
    Event *stride_done[STRIDES_AHEAD];
    Replay *replay; // NULL without a graph
    void *staging;
    size_t staging_bytes;

    bool one_pass;
    size_t memory_bytes;
    double trial_mpi_seconds, trial_staged_seconds;
} Solver;

// Resolves `transport`, `cuda_aware` and `graph`. The arguments must outlive the solver. NULL on
// every rank if any fails.
Solver *solver_create(Config *config, const Decomposition *split, const Machine *machine,
                      Error *error);
void solver_free(Solver *solver);

// Queues steps, never far ahead of the device. A multiple of solver_stride() runs at full speed.
void solver_advance(Solver *solver, int64_t steps);
int64_t solver_stride(const Solver *solver);

// Not collective: the host waits for an event, or until every lane is idle.
void solver_wait(Solver *solver, Event *event);
void solver_drain(Solver *solver);

// One turn of a wait on the host, which began at `since` (NAN on the first turn). Ends the job if
// the device has waited for a neighbour for longer than `peer_timeout`.
void solver_idle(Solver *solver, double *since);

// Drains the lanes, meets the other ranks, and returns the time.
double solver_start_together(Solver *solver);

// Seconds per step on this rank, from a barrier until its lanes are idle.
double solver_time(Solver *solver, int64_t steps);

// Every rank sends one message in `direction` and nothing else. Returns the seconds from a barrier
// until the one from the opposite side is here, or NAN if none comes. Call with idle lanes.
double solver_time_link(Solver *solver, int direction);

// Not collective. How messages to and from that neighbour travel: mpi, staged, ipc or nccl.
const char *solver_path(const Solver *solver, int direction);
