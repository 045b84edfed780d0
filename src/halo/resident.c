// schedule = resident: one launch takes a whole batch of steps, and its blocks exchange their own
// halos. resident_setup.c tells them where to.
#include "halo/engine_private.h"

void resident_advance(Engine *engine, Parts parts, int steps) {
    const EngineOptions *options = &engine->info.options;
    ResidentSteps *resident = &engine->resident;
    resident->steps = steps;
    resident->computes = parts & PARTS_BULK;
    resident->exchanges = parts & PARTS_EXCHANGE;
    options->kernels->run_resident(options->kernels, LANE_BULK, engine->plan->layout, resident,
                                   options->level[engine->turns.level][0],
                                   options->level[1 - engine->turns.level][0]);
    resident->exchanged += resident->exchanges ? (uint32_t)steps : 0;
    engine->turns.level ^= 1;
}

void resident_abandon(Engine *engine) {
    if (engine->resident.gave_up)
        *(volatile int *)engine->resident.gave_up = 1;
}

void resident_free(Engine *engine) {
    engine->device->release(engine->device, MEMORY_DEVICE, (void *)engine->resident.tiles);
    engine->device->release(engine->device, MEMORY_PINNED, engine->resident.gave_up);
}
