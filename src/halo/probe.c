// Times single links by round trips, so that each time is read from one clock and needs no barrier.
#include "halo/engine_private.h"
#include "util/clock.h"

#include <math.h>

enum { TURNS = 3, NO_TURN = -1 };

// The links of one direction form chains or rings. In three turns, the even links, the odd ones and
// the one that closes a ring, no rank has two links at once.
static int turn_of(const Engine *engine, int towards) {
    if (!(engine->plan->messages >> towards & 1))
        return NO_TURN;
    const Decomposition *split = engine->info.options.split;
    int own[AXES], other[AXES];
    decomposition_coordinates(split, engine->info.comm.rank, own);
    decomposition_coordinates(split, engine->plan->neighbour[towards].peer, other);
    for (int axis = 0; axis < AXES; axis++)
        if (own[axis] != other[axis])
            return other[axis] - own[axis] == direction_step(towards, axis)
                       ? (int)smaller(own[axis], other[axis]) % 2
                       : 2;
    return 0;
}

static void notify(const Engine *engine, int peer, int direction) {
    MPI_WAIT(MPI_Isend, NULL, 0, MPI_BYTE, peer, PROBE_TAG + direction, engine->info.comm.mpi);
}

static void await(const Engine *engine, int peer, int direction) {
    MPI_WAIT(MPI_Irecv, NULL, 0, MPI_BYTE, peer, PROBE_TAG + direction, engine->info.comm.mpi);
}

static bool is_direct(const Engine *engine, int towards) {
    return transport_has(engine->transport->path[towards], TRANSPORT_IS_DIRECT);
}

static Exchange only(const Engine *engine, Directions sends, Directions receives) {
    Exchange exchange = exchange_of_all(engine, boundary_lane(engine, engine_mode(engine)), NULL);
    exchange.sends = sends;
    exchange.receives = receives;
    return exchange;
}

static void finish(Engine *engine, const Exchange *exchange) {
    exchange_wait(engine, exchange);
    engine_drain(engine);
}

// The host's own note of the arrival leaves out the copy to the device.
static double arrived_at(const Engine *engine, int from) {
    return is_direct(engine, from) ? clock_now() : engine->transport->received_at;
}

// A direct message may travel as it is packed, so there the pack is timed too.
static void send_on_request(Engine *engine, int direction) {
    const int peer = engine->plan->neighbour[direction].peer;
    const Exchange exchange = only(engine, 1U << direction, 0);
    if (!is_direct(engine, direction))
        exchange_pack(engine, &exchange, false);
    engine_drain(engine);
    notify(engine, peer, direction); // ready
    await(engine, peer, direction);  // the empty round trip
    notify(engine, peer, direction);
    await(engine, peer, direction); // the request
    if (is_direct(engine, direction))
        exchange_pack(engine, &exchange, false);
    engine->transport->start(engine->transport, &exchange);
    finish(engine, &exchange);
    await(engine, peer, direction); // it has arrived, so the wire is free for the next link
}

static RoundTrips request(Engine *engine, int direction) {
    const int from = direction_opposite(direction), peer = engine->plan->neighbour[from].peer;
    const Exchange exchange = only(engine, 0, 1U << from);
    await(engine, peer, direction);
    const double start = clock_now();
    notify(engine, peer, direction);
    await(engine, peer, direction);
    const double asked = clock_now();
    notify(engine, peer, direction);
    engine->transport->start(engine->transport, &exchange);
    finish(engine, &exchange);
    const RoundTrips trips = {asked - start, arrived_at(engine, from) - asked};
    notify(engine, peer, direction);
    return trips;
}

static RoundTrips send_to_self(Engine *engine, int direction) {
    const int from = direction_opposite(direction);
    const Exchange exchange = only(engine, 1U << direction, 1U << from);
    const double start = clock_now();
    exchange_pack(engine, &exchange, false);
    engine->transport->start(engine->transport, &exchange);
    finish(engine, &exchange);
    return (RoundTrips){0, arrived_at(engine, from) - start};
}

RoundTrips engine_time_link(Engine *engine, int direction) {
    const int out = turn_of(engine, direction), in = turn_of(engine, direction_opposite(direction));
    RoundTrips trips = {NAN, NAN};
    if (out != NO_TURN && engine->plan->neighbour[direction].peer == engine->info.comm.rank)
        return send_to_self(engine, direction);
    for (int turn = 0; turn < TURNS; turn++) {
        if (turn == out)
            send_on_request(engine, direction);
        if (turn == in)
            trips = request(engine, direction);
    }
    return trips;
}
