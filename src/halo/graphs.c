#include "halo/graphs.h"

#include "halo/step.h"
#include "halo/transport/transport.h"

#include <stdlib.h>

typedef struct {
    Graph *graph;
    int current, slot; // as the stride leaves them
} Recording;

// A graph holds its pointers, so there is one for each time level and slot that it may start from.
// Analysis times other schedules and parts, and those must be replayed too to be comparable.
struct Replay {
    Recording of[SCHEDULE_SERIAL + 1][PARTS_ALL + 1][2][SLOTS];
};

// A graph starts and ends on the bulk lane alone.
static void follow_bulk_lane(Solver *solver) {
    if (solver->schedule == SCHEDULE_SERIAL || !solver->plan->messages)
        return;
    solver->backend->record(solver->backend, LANE_BULK, solver->bulk_done);
    solver->backend->wait(solver->backend, LANE_BOUNDARY, solver->bulk_done);
}

static Recording record_stride(Solver *solver) {
    Backend *backend = solver->backend;
    backend->graph->begin(backend);
    follow_bulk_lane(solver);
    for (int i = 0; i < solver->stride_exchanges; i++)
        step_advance(solver, solver->config->fuse);
    return (Recording){backend->graph->end(backend), solver->current, solver->transport->slot};
}

static void record_variant(Replay *replay, Solver *solver, Schedule schedule, Parts parts) {
    Transport *transport = solver->transport;
    const Solver before = *solver;
    const int slot_before = transport->slot;
    solver->schedule = schedule;
    solver->parts = parts;
    for (int current = 0; current < 2; current++)
        for (int slot = 0; slot < SLOTS; slot++) {
            solver->current = current;
            transport->slot = slot;
            replay->of[schedule][parts][current][slot] = record_stride(solver);
        }
    *solver = before;
    transport->slot = slot_before;
}

// Everything is recorded here, so that no timed step pays for it.
Replay *replay_create(Solver *solver) {
    Replay *replay = allocate(1, sizeof *replay);
    solver_drain(solver);
    for (Schedule schedule = SCHEDULE_OVERLAP; schedule <= SCHEDULE_SERIAL; schedule++)
        for (Parts parts = PARTS_BULK; parts <= PARTS_ALL; parts++)
            if (solver->config->analyze ? schedule == solver->schedule || parts == PARTS_ALL
                                        : schedule == solver->schedule && parts == PARTS_ALL)
                record_variant(replay, solver, schedule, parts);
    return replay;
}

void replay_free(Replay *replay, Backend *backend) {
    if (!replay)
        return;
    const Recording *all = &replay->of[0][0][0][0];
    for (size_t i = 0; i < sizeof replay->of / sizeof *all; i++)
        if (all[i].graph)
            backend->graph->free(backend, all[i].graph);
    free(replay);
}

void replay_stride(Replay *replay, Solver *solver) {
    const Recording *recording =
        &replay->of[solver->schedule][solver->parts][solver->current][solver->transport->slot];
    if (!recording->graph)
        record_variant(replay, solver, solver->schedule, solver->parts);
    solver->backend->graph->launch(solver->backend, recording->graph);
    follow_bulk_lane(solver);
    solver->current = recording->current;
    solver->transport->slot = recording->slot;
}
