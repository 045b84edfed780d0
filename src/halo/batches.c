// Queues steps in batches. A batch may be recorded once as a graph, and then launched with one
// call.
#include "halo/engine_private.h"

void engine_follow_bulk(Engine *engine, StepMode mode) {
    if (overlaps(engine, mode))
        device_order(engine->device, LANE_BULK, LANE_BOUNDARY, engine->bulk_done);
}

static Recording *recording_of(Engine *engine, StepMode mode) {
    return &engine->recording[sweeps_whole(engine, mode)][mode.schedule][mode.parts]
                             [engine->current][engine->slot];
}

static void record_mode(Engine *engine, StepMode mode) {
    mode.lane = LANE_BULK; // a graph can be launched on any other
    Device *device = engine->device;
    const int current = engine->current, slot = engine->slot;
    const int fuse = engine->info.options.settings.fuse;
    for (int start = 0; start < 2 * SLOTS; start++) {
        engine->current = start / SLOTS;
        engine->slot = start % SLOTS;
        Recording *recording = recording_of(engine, mode);
        device->graph->begin(device);
        engine_follow_bulk(engine, mode); // a graph starts and ends on the bulk lane alone
        for (int64_t done = 0; done < engine->info.batch_steps; done += fuse)
            step_advance(engine, mode, fuse);
        *recording = (Recording){device->graph->end(device), engine->current, engine->slot};
    }
    engine->current = current;
    engine->slot = slot;
}

// On a time-sliced GPU, a graph that waits for a neighbour would waste its whole time slice.
bool engine_suits_graphs(const Engine *engine) {
    const EngineInfo *info = &engine->info;
    return engine->device->graph && !info->needs_host && !info->options.stepper &&
           !info->options.machine->time_sliced;
}

void engine_use_graphs(Engine *engine, bool every_mode) {
    const Parts timed[] = {PARTS_BULK, PARTS_EXCHANGE, PARTS_ALL};
    engine_drain(engine);
    engine->info.graphs = true;
    for (Schedule schedule = 0; schedule <= SCHEDULE_SERIAL; schedule++)
        for (size_t i = 0; i < COUNT_OF(timed); i++) {
            const Parts parts = timed[i];
            const bool own = schedule == engine->info.options.settings.schedule,
                       whole = parts == PARTS_ALL;
            const StepMode mode = {parts, .schedule = schedule};
            if ((every_mode ? own || whole : own && whole) && !recording_of(engine, mode)->graph)
                record_mode(engine, mode);
        }
}

static void replay(Engine *engine, StepMode mode) {
    const Recording *recording = recording_of(engine, mode);
    if (!recording->graph)
        record_mode(engine, mode);
    engine->device->graph->launch(engine->device, mode.lane, recording->graph);
    engine_follow_bulk(engine, mode);
    engine->current = recording->current;
    engine->slot = recording->slot;
}

static void advance_batch(Engine *engine, StepMode mode, int64_t steps) {
    if (mode.schedule == SCHEDULE_RESIDENT) {
        resident_advance(engine, mode.parts, (int)steps);
        return;
    }
    if (engine->info.graphs && steps == engine->info.batch_steps && !mode.trace) {
        replay(engine, mode);
        return;
    }
    for (const int fuse = engine->info.options.settings.fuse; steps > 0; steps -= fuse)
        step_advance(engine, mode, (int)smaller(steps, fuse));
}

void engine_advance(Engine *engine, StepMode mode, int64_t steps) {
    const bool runs_ahead = !engine->transport->needs_host || mode.parts == PARTS_BULK;
    // A resident engine's batch would be too many launches for any other schedule.
    const bool foreign = engine->resident.tiles && mode.schedule != SCHEDULE_RESIDENT;
    const int64_t batch = foreign ? MAX_BATCH_PASSES : engine->info.batch_steps;
    for (; steps > 0; steps -= batch) {
        Event *oldest = engine->batch_done[engine->batches_queued++ % BATCHES_AHEAD];
        if (runs_ahead)
            engine_wait(engine, oldest);
        advance_batch(engine, mode, smaller(steps, batch));
        if (runs_ahead)
            engine->device->record(engine->device, mode.lane, oldest);
    }
}
