// The engine's state, for the files of halo/ alone.
#pragma once

#include "halo/engine.h"
#include "halo/transport/transport.h"

// A pass is up to a dozen launches, and a stream takes about a thousand before the host blocks.
enum { MAX_BATCH_PASSES = 16 };

// Messages that one launch packs.
typedef struct {
    Directions directions;
    Event *packed;
} PackGroup;

// What changes by turns: the time level of the latest step, and the slots of the next exchange and
// of the next reduction.
typedef struct {
    int level, slot, reduction_slot;
} Turns;

// A graph holds its pointers, so there is one for each of the turns that it can start from.
typedef struct {
    int sweeps_whole, schedule, parts;
    int due; // steps until the first reduction; 0 if the batch has none
    Turns turns;
} GraphKey;

// One batch of steps as a graph.
typedef struct Recording Recording;
struct Recording {
    GraphKey key;
    Graph *graph;
    Turns leaves;
    Recording *next;
};

typedef struct ButterflyRound ButterflyRound;
typedef struct {
    ButterflyRound *rounds;
    void *own; // this rank's part of a round, on the device
} Butterfly;

// What pieces name by BUFFER_*.
typedef struct {
    void *buffer[BUFFERS];
} Buffers;

struct Engine {
    EngineInfo info;
    Device *device; // these two are the options', for short
    const HaloPlan *plan;
    Transport *transport;
    Turns turns;

    Passes passes[MAX_FUSE + 1], whole[MAX_FUSE + 1]; // by the steps that they take
    Faces faces;                                      // for passes that store them
    int group_count;
    PackGroup group[DIRECTIONS];
    Event *packed[DIRECTIONS]; // its group's event
    Event *shell_done, *bulk_done, *ghosts_filled, *drained, *batch_done[BATCHES_AHEAD];
    int event_count; // of all the events above
    Event *events[4 + BATCHES_AHEAD + DIRECTIONS];
    int64_t batches_queued;
    Exchange pending; // from engine_exchange_begin(), until its unpack is queued; else zeros
    void *staging;
    size_t window_bytes; // that the transport is to share with the neighbours
    ResidentSteps resident;
    Butterfly butterfly;
    Recording *recordings;
};

// Only a step's messages land.
static inline const Copies *step_copies(const Engine *engine) {
    return engine->transport->landing ? &engine->transport->copies : &engine->plan->copies;
}

static inline bool sweep_packs(const Engine *engine, const Passes *passes) {
    return passes->stores_faces && !engine->plan->layout->edge_copies;
}

// A serial run times the overlapped step to see what it would gain, so that one has its shell.
static inline bool sweeps_whole(const Engine *engine, StepMode mode) {
    return engine->info.sweeps_whole && (mode.schedule == SCHEDULE_SERIAL ||
                                         mode.schedule == engine->info.options.settings.schedule);
}

static inline const Passes *passes_of(const Engine *engine, StepMode mode, int steps) {
    return &(sweeps_whole(engine, mode) ? engine->whole : engine->passes)[steps];
}

static inline bool has_interior(const Engine *engine, StepMode mode) {
    const Passes *passes = passes_of(engine, mode, engine->info.options.settings.fuse);
    return passes->bulk[passes->count - 1].box_count;
}

// With no interior, a second lane would only add the cost of joining it: about a microsecond a
// step, even within a graph.
static inline bool overlaps(const Engine *engine, StepMode mode) {
    return mode.schedule == SCHEDULE_OVERLAP && engine->plan->messages &&
           has_interior(engine, mode);
}

static inline Lane boundary_lane(const Engine *engine, StepMode mode) {
    return overlaps(engine, mode) ? LANE_BOUNDARY : mode.lane;
}

// exchange.c. An exchange starts out with the arrays of the latest time level.
Exchange exchange_of_all(const Engine *engine, Lane lane, Trace *trace);
Buffers exchange_targets(const Engine *engine, const Exchange *exchange); // of its pack
void exchange_pack(Engine *engine, const Exchange *exchange, bool compute_faces);
void exchange_wait(Engine *engine, const Exchange *exchange); // for the host's part
void exchange_and_unpack(Engine *engine, const Exchange *exchange);
// Copies pieces into the ghosts, from the arrays themselves if `messages` is NULL.
void exchange_fill(Engine *engine, const Exchange *exchange, Lane lane, const Pieces *pieces,
                   void *const messages[DIRECTIONS]);

// butterfly.c. Both are collective.
void butterfly_create(Engine *engine, size_t bytes);
void butterfly_free(Engine *engine);

// resident.c
void resident_advance(Engine *engine, Parts parts, int steps);
void resident_abandon(Engine *engine);
void resident_free(Engine *engine);
