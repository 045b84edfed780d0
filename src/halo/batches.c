// Queues steps in batches. A batch may be recorded once as a graph, and then launched with one
// call.
#include "halo/engine_private.h"

#include <string.h>

void engine_follow_bulk(Engine *engine, StepMode mode) {
    if (overlaps(engine, mode))
        device_order(engine->device, LANE_BULK, LANE_BOUNDARY, engine->bulk_done);
}

static void queue_steps(Engine *engine, StepMode mode, int64_t steps) {
    Stepper *stepper = engine->info.options.stepper;
    for (int taken = 0; steps > 0; steps -= taken) {
        taken = (int)smaller(steps, engine->info.options.settings.fuse);
        mode.step += taken;
        mode.adds_sums =
            stepper && (mode.step % stepper->period < taken || mode.parts == PARTS_REDUCTIONS);
        trace_next_step(mode.trace);
        if (stepper)
            stepper->queue(stepper, mode, taken);
        else
            step_advance(engine, mode, taken);
    }
}

static GraphKey key_of(const Engine *engine, StepMode mode) {
    const Stepper *stepper = engine->info.options.stepper;
    const int64_t due = stepper && mode.parts != PARTS_REDUCTIONS
                            ? stepper->period - mode.step % stepper->period
                            : 0;
    return (GraphKey){sweeps_whole(engine, mode), (int)mode.schedule, (int)mode.parts,
                      due <= engine->info.batch_steps ? (int)due : 0, engine->turns};
}

static const Recording *recording_of(const Engine *engine, StepMode mode) {
    const GraphKey key = key_of(engine, mode);
    const Recording *recording = engine->recordings;
    while (recording && memcmp(&recording->key, &key, sizeof key) != 0)
        recording = recording->next;
    return recording;
}

static void record_mode(Engine *engine, StepMode mode) {
    if (recording_of(engine, mode))
        return;
    mode.lane = LANE_BULK; // a graph can be launched on any other
    Device *device = engine->device;
    const Turns turns = engine->turns;
    for (int start = 0; start < 2 * SLOTS * (engine->butterfly.rounds ? SLOTS : 1); start++) {
        engine->turns = (Turns){start % 2, start / 2 % SLOTS, start / 2 / SLOTS};
        Recording *recording = allocate(1, sizeof *recording);
        *recording = (Recording){key_of(engine, mode), .next = engine->recordings};
        device->graph->begin(device);
        engine_follow_bulk(engine, mode); // a graph starts and ends on the bulk lane alone
        queue_steps(engine, mode, engine->info.batch_steps);
        recording->graph = device->graph->end(device);
        recording->leaves = engine->turns;
        engine->recordings = recording;
    }
    engine->turns = turns;
}

// Of the batches between two reductions, the last differs from the others.
static void record_period(Engine *engine, Parts parts, Schedule schedule) {
    const Stepper *stepper = engine->info.options.stepper;
    const int64_t last = stepper ? larger(0, stepper->period - engine->info.batch_steps) : 0;
    record_mode(engine, (StepMode){parts, .schedule = schedule});
    record_mode(engine, (StepMode){parts, schedule, .step = last});
}

// On a time-sliced GPU, a graph that waits for a neighbour would waste its whole time slice.
bool engine_suits_graphs(const Engine *engine) {
    const EngineInfo *info = &engine->info;
    const Stepper *stepper = info->options.stepper;
    return engine->device->graph && !info->needs_host && !info->options.machine->time_sliced &&
           (!stepper || (info->reduces_on_device && !stepper->has_levels));
}

void engine_use_graphs(Engine *engine, bool every_mode) {
    const Parts timed[] = {PARTS_ALL, PARTS_BULK, PARTS_EXCHANGE, PARTS_REDUCTIONS,
                           PARTS_BULK | PARTS_REDUCTIONS};
    const int count = !every_mode ? 1 : engine->info.options.stepper ? 5 : 3;
    engine_drain(engine);
    engine->info.graphs = true;
    for (int i = 0; i < count; i++)
        record_period(engine, timed[i], engine_mode(engine).schedule);
    for (Schedule schedule = 0; every_mode && schedule <= SCHEDULE_SERIAL; schedule++)
        record_period(engine, PARTS_ALL, schedule);
}

static void advance_batch(Engine *engine, StepMode mode, int64_t steps) {
    if (mode.schedule == SCHEDULE_RESIDENT) {
        resident_advance(engine, mode.parts, (int)steps);
    } else if (engine->info.graphs && steps == engine->info.batch_steps && !mode.trace) {
        record_mode(engine, mode);
        const Recording *recording = recording_of(engine, mode);
        engine->device->graph->launch(engine->device, mode.lane, recording->graph);
        engine_follow_bulk(engine, mode);
        engine->turns = recording->leaves;
    } else {
        queue_steps(engine, mode, steps);
    }
}

void engine_advance(Engine *engine, StepMode mode, int64_t steps) {
    const bool runs_ahead = !engine->transport->needs_host || mode.parts == PARTS_BULK;
    // A resident engine's batch would be too many launches for any other schedule.
    const bool foreign = engine->resident.tiles && mode.schedule != SCHEDULE_RESIDENT;
    const int64_t batch = foreign ? MAX_BATCH_PASSES : engine->info.batch_steps;
    for (; steps > 0; steps -= batch, mode.step += batch) {
        Event *oldest = engine->batch_done[engine->batches_queued++ % BATCHES_AHEAD];
        if (runs_ahead)
            engine_wait(engine, oldest);
        advance_batch(engine, mode, smaller(steps, batch));
        if (runs_ahead)
            engine->device->record(engine->device, mode.lane, oldest);
    }
}
