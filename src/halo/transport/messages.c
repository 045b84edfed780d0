#include "halo/transport/messages.h"

#include "util/clock.h"

#include <limits.h>
#include <math.h>

void messages_open(Messages *messages, Transport *transport, const Mailbox *out,
                   const Mailbox *in) {
    MPI_Comm comm = transport->setup.comm->mpi;
    messages->transport = transport;
    transport->needs_host = transport->directions != 0;
    MPI_CHECK(MPI_Type_contiguous(MAILBOX_ALIGNMENT, MPI_BYTE, &messages->block));
    MPI_CHECK(MPI_Type_commit(&messages->block));

    for (int slot = 0; slot < SLOTS; slot++) {
        MPI_Request *request = messages->request[slot];
        for (int i = 0; i < REQUESTS; i++)
            request[i] = MPI_REQUEST_NULL;
        FOR_EACH_DIRECTION(direction, transport->directions) {
            // Counts are `int`, so a huge message goes in blocks, padding included.
            const Neighbour *neighbour = &transport->setup.plan->neighbour[direction];
            const bool huge = neighbour->bytes > INT_MAX;
            const int count =
                (int)divide_up((int64_t)neighbour->bytes, huge ? MAILBOX_ALIGNMENT : 1);
            MPI_Datatype type = huge ? messages->block : MPI_BYTE;
            MPI_CHECK(MPI_Recv_init(in->buffer[slot][direction], count, type, neighbour->peer,
                                    direction_opposite(direction), comm, &request[direction]));
            MPI_CHECK(MPI_Send_init(out->buffer[slot][direction], count, type, neighbour->peer,
                                    direction, comm, &request[SEND + direction]));
        }
    }
}

void messages_close(Messages *messages) {
    if (!messages->transport)
        return;
    for (int slot = 0; slot < SLOTS; slot++)
        for (int i = 0; i < REQUESTS; i++)
            if (messages->request[slot][i] != MPI_REQUEST_NULL)
                MPI_CHECK(MPI_Request_free(&messages->request[slot][i]));
    MPI_CHECK(MPI_Type_free(&messages->block));
}

void messages_start(Messages *messages, const Exchange *exchange) {
    Transport *transport = messages->transport;
    messages->unsent = exchange->sends & transport->directions;
    transport->awaited = exchange->receives & transport->directions;
    messages->first_send = transport->received_at = NAN;
    FOR_EACH_DIRECTION(direction, transport->awaited) {
        MPI_CHECK(MPI_Start(&messages->request[exchange->slot][direction]));
    }
}

// The emulated link holds a message back until it would have arrived. Messages leave one after
// another, and their time passes by the clock, whatever the host is doing.
static void put_on_wire(Messages *messages, int direction) {
    const TransportSetup *setup = &messages->transport->setup;
    const double now = clock_now(), bytes = (double)setup->plan->neighbour[direction].bytes;
    const double rate = 1e9 * setup->settings->link_bandwidth_gbs;
    messages->first_send = fmin(messages->first_send, now);
    messages->wire_free_at = fmax(messages->wire_free_at, now) + (rate > 0 ? bytes / rate : 0);
    messages->due_at[direction] = messages->wire_free_at + 1e-6 * setup->settings->link_latency_us;
    messages->unsent &= ~(1U << direction);
    messages->on_wire |= 1U << direction;
}

static void take_ready(Messages *messages, Event *const ready[DIRECTIONS]) {
    Device *device = messages->transport->setup.device;
    const Event *reached = NULL;
    FOR_EACH_DIRECTION(direction, messages->unsent) {
        // Messages become ready in this order, and several may share an event.
        if (ready[direction] != reached && !device->reached(device, ready[direction]))
            return;
        reached = ready[direction];
        put_on_wire(messages, direction);
    }
}

static bool send_one(Messages *messages, int slot) {
    FOR_EACH_DIRECTION(direction, messages->on_wire) {
        if (messages->due_at[direction] > clock_now())
            return false;
        MPI_CHECK(MPI_Start(&messages->request[slot][SEND + direction]));
        messages->on_wire &= ~(1U << direction);
        messages->sending |= 1U << direction;
        return true;
    }
    return false;
}

static Directions collect(Messages *messages, int slot) {
    int count = 0, finished[REQUESTS];
    MPI_Status statuses[REQUESTS];
    Directions arrived = 0;
    const int code = MPI_Testsome(REQUESTS, messages->request[slot], &count, finished, statuses);
    // This code only says that the cause is in a status.
    for (int i = 0; code == MPI_ERR_IN_STATUS && i < count; i++)
        mpi_check(statuses[i].MPI_ERROR,
                  finished[i] >= SEND ? "sending a halo" : "receiving a halo");
    mpi_check(code, "MPI_Testsome");
    for (int i = 0; count != MPI_UNDEFINED && i < count; i++) {
        if (finished[i] >= SEND)
            messages->sending &= ~(1U << (finished[i] - SEND));
        else
            arrived |= 1U << finished[i];
    }
    return arrived;
}

ExchangeState messages_progress(Messages *messages, const Exchange *exchange,
                                Event *const ready[DIRECTIONS], Directions *arrived) {
    Transport *transport = messages->transport;
    take_ready(messages, ready);
    const bool sent = send_one(messages, exchange->slot);
    *arrived = collect(messages, exchange->slot);
    transport->awaited &= ~*arrived;
    if (*arrived)
        transport->received_at = clock_now();
    if (messages->unsent | messages->on_wire | messages->sending | transport->awaited)
        return sent || *arrived ? EXCHANGE_MOVING : EXCHANGE_WAITING;
    if (!isnan(messages->first_send))
        trace_message_wait(exchange->trace, messages->first_send,
                           fmax(messages->first_send, transport->received_at));
    return EXCHANGE_DONE;
}
