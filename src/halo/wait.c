// The host's waits for the device, and giving up on a neighbour that has gone silent.
#include "halo/engine_private.h"
#include "util/clock.h"
#include "util/prose.h"

#include <math.h>
#include <string.h>

// The device's flags name the silent ranks only if it is the device that waits. Otherwise the host
// is waiting for MPI, and knows for whom.
static void give_up(Engine *engine) {
    Transport *transport = engine->transport;
    const bool stuck = !device_reaches(engine->device, LANE_BULK, engine->drained, 0.1);
    const Directions silent = transport->abandon(transport);
    Prose suspects = {0};
    FOR_EACH_DIRECTION(direction, stuck && silent ? silent : transport->awaited) {
        const Phrase name = text_format(" rank %d,", engine->plan->neighbour[direction].peer);
        if (!strstr(suspects.text, name.text))
            prose_add(&suspects, "%s", name.text);
    }
    fatal("no halo from%s which has stalled or died, within peer_timeout = %g s; raise that if a "
          "step can take so long",
          suspects.length ? suspects.text : " another rank,", engine->device->options.peer_timeout);
}

void engine_idle(Engine *engine, double *since) {
    engine->device->progress(engine->device);
    if (!engine->transport || !engine->transport->abandon || !engine->plan->messages)
        return;
    const double now = clock_now();
    *since = fmin(*since, now);
    if (now - *since > engine->device->options.peer_timeout)
        give_up(engine);
}

void engine_wait(Engine *engine, Event *event) {
    for (double since = NAN; !engine->device->reached(engine->device, event);)
        engine_idle(engine, &since);
}

// The copy lanes need no wait: the host or a compute lane has waited for all of their work.
void engine_drain(Engine *engine) {
    for (Lane lane = LANE_BULK; lane <= LANE_BOUNDARY; lane++) {
        engine->device->record(engine->device, lane, engine->drained);
        engine_wait(engine, engine->drained);
    }
}

double engine_start_together(Engine *engine) {
    engine_drain(engine);
    comm_barrier(&engine->info.comm);
    return clock_now();
}
