#include "halo/transport/messages.h"

#include "app/job.h"
#include "util/clock.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

// A halo's tag is the direction that it travels in, which tells the two faces apart when one peer
// is on both sides. Blocking swaps keep clear of those tags.
enum { SWAP_TAG = DIRECTIONS, SWAP_BYTES = 1 << 30 };

// By slot: the receives, by direction, then the sends.
enum { SEND = DIRECTIONS, REQUESTS = 2 * DIRECTIONS };

struct Messages {
    Backend *backend;
    const HaloPlan *plan;
    Directions directions;
    MPI_Datatype block;
    MPI_Request request[SLOTS][REQUESTS];

    int slot;
    Directions unsent, on_wire, sending, receiving;
    double first_send, last_arrival;

    double latency, seconds_per_byte; // of the emulated link
    double wire_free_at, due_at[DIRECTIONS];
};

Messages *messages_create(const TransportSetup *setup, Directions directions, const Mailbox *out,
                          const Mailbox *in) {
    const double gigabytes_per_s = setup->config->link_bandwidth_gbs;
    Messages *messages = allocate(1, sizeof *messages);
    messages->backend = setup->backend;
    messages->plan = setup->plan;
    messages->directions = directions;
    messages->latency = 1e-6 * setup->config->link_latency_us;
    messages->seconds_per_byte = gigabytes_per_s > 0 ? 1e-9 / gigabytes_per_s : 0;
    MPI_CHECK(MPI_Type_contiguous(MAILBOX_ALIGNMENT, MPI_BYTE, &messages->block));
    MPI_CHECK(MPI_Type_commit(&messages->block));

    for (int slot = 0; slot < SLOTS; slot++) {
        MPI_Request *request = messages->request[slot];
        for (int i = 0; i < REQUESTS; i++)
            request[i] = MPI_REQUEST_NULL;
        FOR_EACH_DIRECTION(direction, directions) {
            // Counts are `int`, so a huge message goes in blocks, padding included.
            const Neighbour *neighbour = &setup->plan->neighbour[direction];
            const bool huge = neighbour->bytes > INT_MAX;
            const int count =
                (int)divide_up((int64_t)neighbour->bytes, huge ? MAILBOX_ALIGNMENT : 1);
            MPI_Datatype type = huge ? messages->block : MPI_BYTE;
            MPI_CHECK(MPI_Recv_init(in->buffer[slot][direction], count, type, neighbour->peer,
                                    direction_opposite(direction), MPI_COMM_WORLD,
                                    &request[direction]));
            MPI_CHECK(MPI_Send_init(out->buffer[slot][direction], count, type, neighbour->peer,
                                    direction, MPI_COMM_WORLD, &request[SEND + direction]));
        }
    }
    return messages;
}

void messages_free(Messages *messages) {
    for (int slot = 0; slot < SLOTS; slot++)
        for (int i = 0; i < REQUESTS; i++)
            if (messages->request[slot][i] != MPI_REQUEST_NULL)
                MPI_CHECK(MPI_Request_free(&messages->request[slot][i]));
    MPI_CHECK(MPI_Type_free(&messages->block));
    free(messages);
}

void messages_start(Messages *messages, const Exchange *exchange, int slot) {
    messages->slot = slot;
    messages->unsent = exchange->sends & messages->directions;
    messages->receiving = exchange->receives & messages->directions;
    messages->first_send = messages->last_arrival = NAN;
    FOR_EACH_DIRECTION(direction, messages->receiving) {
        MPI_CHECK(MPI_Start(&messages->request[slot][direction]));
    }
}

// The emulated link holds a message back until it would have arrived. Messages leave one after
// another, and their time passes by the clock, whatever the host is doing.
static void put_on_wire(Messages *messages, int direction) {
    const double now = clock_now(), bytes = (double)messages->plan->neighbour[direction].bytes;
    messages->first_send = fmin(messages->first_send, now);
    messages->wire_free_at = fmax(messages->wire_free_at, now) + bytes * messages->seconds_per_byte;
    messages->due_at[direction] = messages->wire_free_at + messages->latency;
    messages->unsent &= ~(1U << direction);
    messages->on_wire |= 1U << direction;
}

static void take_ready(Messages *messages, Event *const ready[DIRECTIONS]) {
    const Event *reached = NULL;
    FOR_EACH_DIRECTION(direction, messages->unsent) {
        // Messages become ready in this order, and several may share an event.
        if (ready[direction] != reached &&
            !messages->backend->reached(messages->backend, ready[direction]))
            return;
        reached = ready[direction];
        put_on_wire(messages, direction);
    }
}

static bool send_one(Messages *messages) {
    FOR_EACH_DIRECTION(direction, messages->on_wire) {
        if (messages->due_at[direction] > clock_now())
            return false;
        MPI_CHECK(MPI_Start(&messages->request[messages->slot][SEND + direction]));
        messages->on_wire &= ~(1U << direction);
        messages->sending |= 1U << direction;
        return true;
    }
    return false;
}

static Directions collect(Messages *messages) {
    int count = 0, finished[REQUESTS];
    MPI_Status statuses[REQUESTS];
    Directions arrived = 0;
    MPI_CHECK(
        MPI_Testsome(REQUESTS, messages->request[messages->slot], &count, finished, statuses));
    for (int i = 0; count != MPI_UNDEFINED && i < count; i++) {
        if (finished[i] >= SEND)
            messages->sending &= ~(1U << (finished[i] - SEND));
        else
            arrived |= 1U << finished[i];
    }
    if (arrived)
        messages->last_arrival = clock_now();
    messages->receiving &= ~arrived;
    return arrived;
}

ExchangeState messages_progress(Messages *messages, Event *const ready[DIRECTIONS],
                                Directions *arrived) {
    take_ready(messages, ready);
    const bool sent = send_one(messages);
    *arrived = collect(messages);
    if (!(messages->unsent | messages->on_wire | messages->sending | messages->receiving))
        return EXCHANGE_DONE;
    return sent || *arrived ? EXCHANGE_MOVING : EXCHANGE_WAITING;
}

Directions messages_awaited(const Messages *messages) {
    return messages->receiving;
}

double messages_finish(Messages *messages, Trace *trace) {
    if (!isnan(messages->first_send))
        trace_message_wait(trace, messages->first_send,
                           fmax(messages->first_send, messages->last_arrival));
    return messages->last_arrival;
}

void messages_swap(const void *send, int to, void *receive, int from, size_t bytes, int direction) {
    for (size_t done = 0; done < bytes; done += SWAP_BYTES) {
        const int count = (int)smaller((int64_t)(bytes - done), SWAP_BYTES);
        const int tag = SWAP_TAG + direction;
        MPI_CHECK(MPI_Sendrecv((const char *)send + done, count, MPI_BYTE,
                               to == NO_RANK ? MPI_PROC_NULL : to, tag, (char *)receive + done,
                               count, MPI_BYTE, from == NO_RANK ? MPI_PROC_NULL : from, tag,
                               MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    }
}
