// One exchange: pack, move the messages in one round or several, unpack.
#include "halo/engine_private.h"

#include <math.h>
#include <string.h>

// `messages` may be NULL.
static Buffers buffers_of(const Engine *engine, void *const arrays[],
                          void *const messages[DIRECTIONS]) {
    Buffers buffers = {0};
    if (messages)
        memcpy(&buffers.buffer[BUFFER_MESSAGE], messages, DIRECTIONS * sizeof *messages);
    memcpy(&buffers.buffer[BUFFER_ARRAY], arrays, (size_t)engine->plan->arrays * sizeof(void *));
    return buffers;
}

void exchange_fill(Engine *engine, const Exchange *exchange, Lane lane, const Pieces *pieces,
                   void *const messages[DIRECTIONS]) {
    if (!pieces->count)
        return;
    const Buffers buffers = buffers_of(engine, exchange->arrays, messages);
    trace_begin(exchange->trace, lane, PHASE_UNPACK);
    engine->device->move(engine->device, lane, pieces->piece, pieces->count, buffers.buffer);
    trace_end(exchange->trace, lane, PHASE_UNPACK);
}

Exchange exchange_of_all(const Engine *engine, Lane lane, Trace *trace) {
    const Directions all = engine->plan->messages;
    return (Exchange){lane,
                      engine->turns.slot,
                      all,
                      all,
                      engine->packed,
                      trace,
                      .arrays = engine_arrays(engine, 0),
                      .copies = &engine->plan->copies};
}

// Every rank has taken as many steps, so `current` is the neighbours' time level too.
Buffers exchange_targets(const Engine *engine, const Exchange *exchange) {
    const Transport *transport = engine->transport;
    Buffers buffers = buffers_of(engine, exchange->arrays, NULL);
    memcpy(&buffers.buffer[BUFFER_MESSAGE], transport->outbox[exchange->slot],
           sizeof *transport->outbox);
    memcpy(&buffers.buffer[BUFFER_NEIGHBOUR], transport->field[engine->turns.level],
           sizeof *transport->field);
    return buffers;
}

// With `compute_faces`, the messages are computed from the time level before the latest.
void exchange_pack(Engine *engine, const Exchange *exchange, bool compute_faces) {
    const Copies *copies = exchange->copies;
    Kernels *kernels = engine->info.options.kernels;
    Buffers buffers = exchange_targets(engine, exchange);
    if (compute_faces)
        buffers.buffer[BUFFER_ARRAY] = *engine_arrays(engine, 1);
    for (const PackGroup *group = engine->group; group < engine->group + engine->group_count;
         group++) {
        const Directions sends = group->directions & exchange->sends;
        if (!sends)
            continue;
        // From the lowest of these directions to the highest.
        const int first = copies->pack_start[__builtin_ctz(sends)];
        const int count = copies->pack_start[32 - __builtin_clz(sends)] - first;
        Trace *trace = count ? exchange->trace : NULL; // a sweep may have stored it all
        trace_begin(trace, exchange->lane, PHASE_BOUNDARY);
        if (compute_faces)
            kernels->compute_faces(kernels, exchange->lane, copies->pack.piece + first, count,
                                   buffers.buffer);
        else if (count)
            engine->device->move(engine->device, exchange->lane, copies->pack.piece + first, count,
                                 buffers.buffer);
        trace_end(trace, exchange->lane, PHASE_BOUNDARY);
        if (engine->transport->needs_host)
            engine->device->record(engine->device, exchange->lane, group->packed);
    }
}

static ExchangeState progress(Transport *transport, const Exchange *exchange) {
    return transport->needs_host ? transport->progress(transport, exchange) : EXCHANGE_DONE;
}

// The host moves the messages. Whenever they stand still, it lets the device work.
void exchange_wait(Engine *engine, const Exchange *exchange) {
    double since = NAN;
    for (ExchangeState state; (state = progress(engine->transport, exchange)) != EXCHANGE_DONE;)
        if (state == EXCHANGE_WAITING)
            engine_idle(engine, &since);
}

// Completes a round's messages with what the earlier rounds brought.
static void relay(Engine *engine, const Exchange *exchange, const Round *round) {
    const Transport *transport = engine->transport;
    void *messages[DIRECTIONS];
    for (int direction = 0; direction < DIRECTIONS; direction++)
        messages[direction] = round->messages >> direction & 1
                                  ? transport->outbox[exchange->slot][direction]
                                  : transport->inbox[exchange->slot][direction];
    exchange_fill(engine, exchange, exchange->lane, &round->relay, messages);
    for (int i = 0; transport->needs_host && i < engine->group_count; i++)
        if (engine->group[i].directions & round->messages)
            engine->device->record(engine->device, exchange->lane, engine->group[i].packed);
}

// Narrows the exchange to that round. The host's part of the round before must be done.
static void start_round(Engine *engine, Exchange *exchange, int number) {
    const Round *round = &engine->plan->round[number];
    exchange->round = number;
    exchange->sends = exchange->receives = round->messages;
    if (round->relay.count)
        relay(engine, exchange, round);
    engine->transport->start(engine->transport, exchange);
}

static void unpack(Engine *engine, const Exchange *exchange) {
    exchange_fill(engine, exchange, exchange->lane, &exchange->copies->unpack,
                  engine->transport->inbox[exchange->slot]);
    engine->turns.slot = (exchange->slot + 1) % SLOTS;
}

void exchange_and_unpack(Engine *engine, const Exchange *exchange) {
    if (!exchange->sends)
        return;
    engine->device->annotate("exchange");
    Exchange part = *exchange;
    for (int round = 0; round < engine->plan->rounds; round++) {
        start_round(engine, &part, round);
        exchange_wait(engine, &part);
    }
    engine->device->annotate(NULL);
    unpack(engine, exchange);
}

static void begin(Engine *engine, Exchange exchange) {
    exchange_pack(engine, &exchange, false);
    exchange_fill(engine, &exchange, exchange.lane, &engine->plan->local_ghosts, NULL);
    if (!exchange.sends)
        return;
    engine->pending = exchange;
    start_round(engine, &engine->pending, 0);
    // A direct transport holds the lane until its neighbours answer. Engines may share the lane, so
    // every rank must queue all of these rounds before another engine's, even if it waits for MPI.
    if (transport_has(engine->info.transport, TRANSPORT_IS_DIRECT))
        for (int round = 1; round < engine->plan->rounds; round++) {
            exchange_wait(engine, &engine->pending);
            start_round(engine, &engine->pending, round);
        }
}

void engine_exchange_begin(Engine *engine, Lane lane) {
    const Exchange exchange = exchange_of_all(engine, lane, NULL);
    exchange_fill(engine, &exchange, lane, &engine->plan->edge_copies, NULL);
    begin(engine, exchange);
}

bool engine_exchange_poll(Engine *engine) {
    for (ExchangeState state = EXCHANGE_MOVING; engine->pending.arrays;) {
        if (state == EXCHANGE_WAITING && !engine->device->progress(engine->device))
            return false;
        state = progress(engine->transport, &engine->pending);
        if (state == EXCHANGE_DONE && engine->pending.round + 1 < engine->plan->rounds) {
            start_round(engine, &engine->pending, engine->pending.round + 1);
        } else if (state == EXCHANGE_DONE) {
            unpack(engine, &engine->pending);
            engine->pending = (Exchange){0};
        }
    }
    return true;
}

void engine_exchange_end(Engine *engine) {
    for (double since = NAN; !engine_exchange_poll(engine);)
        engine_idle(engine, &since);
}

void engine_fill_ghosts(Engine *engine, void *const arrays[]) {
    Exchange exchange = exchange_of_all(engine, LANE_BOUNDARY, NULL);
    exchange.arrays = arrays ? arrays : exchange.arrays;
    exchange_fill(engine, &exchange, LANE_BULK, &engine->plan->edge_copies, NULL);
    engine_drain(engine);
    begin(engine, exchange);
    engine_exchange_end(engine);
    engine_drain(engine);
}
