// Batches of steps, recorded once as graphs and then launched with one call each.
#include "halo/engine_private.h"

// A graph starts and ends on the bulk lane alone.
static void follow_bulk_lane(Engine *engine, StepMode mode) {
    if (overlaps(engine, mode))
        device_order(engine->device, LANE_BULK, LANE_BOUNDARY, engine->bulk_done);
}

static void record_mode(Engine *engine, StepMode mode) {
    Device *device = engine->device;
    const int current = engine->current, slot = engine->slot;
    const int fuse = engine->info.options.settings.fuse;
    for (int start = 0; start < 2 * SLOTS; start++) {
        engine->current = start / SLOTS;
        engine->slot = start % SLOTS;
        Recording *recording =
            &engine->recording[mode.schedule][mode.parts][engine->current][engine->slot];
        device->graph->begin(device);
        follow_bulk_lane(engine, mode);
        for (int64_t done = 0; done < engine->info.batch_steps; done += fuse)
            step_advance(engine, mode, fuse);
        *recording = (Recording){device->graph->end(device), engine->current, engine->slot};
    }
    engine->current = current;
    engine->slot = slot;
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
            if (every_mode ? own || whole : own && whole)
                record_mode(engine, (StepMode){parts, schedule, NULL});
        }
}

void graphs_replay(Engine *engine, StepMode mode) {
    const Recording *recording =
        &engine->recording[mode.schedule][mode.parts][engine->current][engine->slot];
    if (!recording->graph)
        record_mode(engine, mode);
    engine->device->graph->launch(engine->device, recording->graph);
    follow_bulk_lane(engine, mode);
    engine->current = recording->current;
    engine->slot = recording->slot;
}

void graphs_free(Engine *engine) {
    const Recording *all = &engine->recording[0][0][0][0];
    for (size_t i = 0; i < sizeof engine->recording / sizeof *all; i++)
        if (all[i].graph)
            engine->device->graph->free(engine->device, all[i].graph);
}
