// Each round is an exchange of its own, whose "neighbours" are the other ranks of the row. So every
// direct transport serves, and none knows of it.
#include "halo/engine_private.h"

#include <stdlib.h>

// A round costs two launches, and a longer row more messages. A node often has 8 GPUs.
enum { USUAL_ROW = 8 };

struct ButterflyRound {
    HaloPlan plan;
    Transport *transport;
    Directions sends, receives;
    ButterflyRound *next;
};

// A factor of `ranks`; 0 if all are too large.
static int row_length(int ranks) {
    for (int length = USUAL_ROW; length > 1; length--)
        if (ranks % length == 0)
            return length;
    for (int length = USUAL_ROW + 1; length <= MOST_IN_A_ROW; length++)
        if (ranks % length == 0)
            return length;
    return 0;
}

static bool has_rows(int ranks) {
    while (ranks > 1 && row_length(ranks))
        ranks /= row_length(ranks);
    return ranks == 1;
}

// Direction d leads d + 1 places along the row, which wraps around.
static void plan_round(ButterflyRound *round, int rank, int stride, int length, size_t bytes) {
    const int place = rank / stride % length, first = rank - place * stride;
    for (int ahead = 1; ahead < length; ahead++) {
        const int to = ahead - 1, from = direction_opposite(to);
        const int peer[] = {first + (place + ahead) % length * stride,
                            first + (place + length - ahead) % length * stride};
        plan_add_neighbour(&round->plan, to, (Neighbour){peer[0], 0, bytes, bytes});
        plan_add_neighbour(&round->plan, from, (Neighbour){peer[1], 0, bytes, bytes});
        round->sends |= 1U << to;
        round->receives |= 1U << from;
    }
    round->plan.rounds = 1;
}

// Where memory is short, too, the host can still reduce.
void butterfly_create(Engine *engine, size_t bytes) {
    EngineInfo *info = &engine->info;
    Butterfly *butterfly = &engine->butterfly;
    const Comm *comm = &info->comm;
    butterfly->own = engine->device->allocate(engine->device, MEMORY_DEVICE, bytes);
    bool direct = !comm_any(comm, !butterfly->own) && has_rows(comm->ranks);
    ButterflyRound **end = &butterfly->rounds;
    for (int stride = 1; direct && stride < comm->ranks; end = &(*end)->next) {
        const int length = row_length(comm->ranks / stride);
        ButterflyRound *round = *end = allocate(1, sizeof *round);
        plan_round(round, comm->rank, stride, length, bytes);
        const TransportSetup setup = {comm, &info->options.machine->own, &info->options.settings,
                                      &round->plan, .device = engine->device};
        Error ignored;
        round->transport = transport_create(info->transport, &setup, &ignored);
        direct = round->transport && !comm_any(comm, round->transport->needs_host);
        stride *= length;
    }
    if (!direct)
        butterfly_free(engine);
    info->reduces_on_device = direct;
}

void butterfly_free(Engine *engine) {
    Butterfly *butterfly = &engine->butterfly;
    for (ButterflyRound *round; (round = butterfly->rounds); free(round)) {
        butterfly->rounds = round->next;
        transport_free(round->transport);
    }
    engine->device->release(engine->device, MEMORY_DEVICE, butterfly->own);
    butterfly->own = NULL;
    engine->turns.reduction_slot = 0;
    engine->info.reduces_on_device = false;
}

// The two slots serve as they do for halos: a rank that begins its next reduction but one has heard
// from all of its row that they began the next.
void engine_reduce(Engine *engine, StepMode mode, bool beside, Combine *combine, void *context) {
    const Butterfly *butterfly = &engine->butterfly;
    const Lane lane = beside ? boundary_lane(engine, mode) : LANE_BULK;
    const ButterflyRound *round = mode.parts & PARTS_REDUCTIONS ? butterfly->rounds : NULL;
    const int slot = engine->turns.reduction_slot;
    engine->turns.reduction_slot = (slot + !!round) % SLOTS;
    Combination next = {0};
    trace_begin(mode.trace, lane, PHASE_REDUCTION);
    for (; round; round = round->next) {
        Transport *transport = round->transport;
        next.to[next.to_count++] = butterfly->own;
        FOR_EACH_DIRECTION(direction, round->sends) {
            next.to[next.to_count++] = transport->outbox[slot][direction];
        }
        combine(context, lane, &next);
        transport->start(transport,
                         &(Exchange){lane, slot, round->sends, .receives = round->receives});
        next = (Combination){.from_count = 1, .from = {butterfly->own}};
        FOR_EACH_DIRECTION(direction, round->receives) {
            next.from[next.from_count++] = transport->inbox[slot][direction];
        }
    }
    combine(context, lane, &next);
    trace_end(mode.trace, lane, PHASE_REDUCTION);
}
