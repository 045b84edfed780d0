// The host's waits for the device, and giving up on a neighbour that has gone silent.
#include "util/wait.h"
#include "halo/engine_private.h"
#include "util/clock.h"
#include "util/prose.h"

#include <math.h>
#include <string.h>

// The device's flags name the silent ranks only if it is the device that waits. Otherwise the host
// is waiting for MPI, and knows for whom. A pack that waits to land holds up the host's sends, and
// then the boundary lane alone is stuck.
static void give_up(Engine *engine) {
    Transport *transport = engine->transport;
    const bool stuck = !device_reaches(engine->device, LANE_BULK, engine->drained, 0.1) ||
                       !device_reaches(engine->device, LANE_BOUNDARY, engine->drained, 0.1);
    Directions silent = transport->abandon(transport);
    if (engine->butterfly.rounds && silent == transport->directions)
        silent = 0; // the device may be waiting in a reduction, for any rank
    resident_abandon(engine);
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

// Only the host can.
static bool can_wait_for_ever(const Engine *engine) {
    return !engine->transport || !engine->transport->abandon || !engine->plan->messages;
}

void engine_abandon(Engine *engine) {
    resident_abandon(engine);
    if (!can_wait_for_ever(engine))
        engine->transport->abandon(engine->transport);
}

void engine_idle(Engine *engine, double *since) {
    if (engine->device->progress(engine->device))
        *since = NAN; // computing is not waiting
    const double patience =
        engine->device->options.peer_timeout + engine->info.options.settings.grace_seconds;
    if (wait_turn(since) > patience && !can_wait_for_ever(engine))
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

void engine_barrier(Engine *engine) {
    engine_drain(engine);
    comm_barrier(&engine->info.comm);
}

// An exchange of empty messages.
static void greet_neighbours(Engine *engine) {
    MPI_Request requests[2 * DIRECTIONS];
    int count = 0;
    FOR_EACH_DIRECTION(direction, engine->plan->messages) {
        const int peer = engine->plan->neighbour[direction].peer;
        MPI_Comm comm = engine->info.comm.mpi;
        MPI_CHECK(MPI_Irecv(NULL, 0, MPI_BYTE, peer, GREETING_TAG + direction_opposite(direction),
                            comm, &requests[count++]));
        MPI_CHECK(
            MPI_Isend(NULL, 0, MPI_BYTE, peer, GREETING_TAG + direction, comm, &requests[count++]));
    }
    while (count)
        mpi_wait(&requests[--count]);
}

// Ranks leave a barrier several latencies apart, and the early ones would time their wait for the
// late ones. The greetings carry the latest rank's lag across the whole grid before the clock
// starts.
double engine_start_timing(Engine *engine, Parts parts) {
    engine_barrier(engine);
    const int *ranks_along = engine->info.options.split->process_grid;
    const int across = ranks_along[0] + ranks_along[1] + ranks_along[2] - AXES;
    for (int round = 0; parts & PARTS_EXCHANGE && round < 2 * across; round++)
        greet_neighbours(engine);
    return clock_now();
}
