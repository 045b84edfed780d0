#include "halo/transport/messages.h"

#include "util/clock.h"

#include <limits.h>
#include <math.h>

// Makes the requests for the directions from mailbox->order[first] on that fit into one bundle.
// Both ends see the same sizes in the same order, so they agree. Returns how many it took.
static int add_bundle(const Messages *messages, Requests *requests, const Mailbox *mailbox,
                      bool sends, int first, size_t most_bytes) {
    const TransportSetup *setup = &messages->transport->setup;
    const Neighbour *neighbour = setup->plan->neighbour;
    const int lead = mailbox->order[first], peer = neighbour[lead].peer;
    const int index = sends ? SEND + lead : lead, tag = sends ? lead : direction_opposite(lead);
    size_t bytes = 0;
    int end = first;
    for (; end < mailbox->count; end++) {
        const int next = mailbox->order[end];
        const size_t with_next =
            (size_t)((char *)mailbox->buffer[0][next] - (char *)mailbox->buffer[0][lead]) +
            mailbox->bytes[next];
        if (end > first &&
            (neighbour[next].peer != peer || neighbour[next].round != neighbour[lead].round ||
             with_next > most_bytes))
            break;
        bytes = with_next;
        requests->bundle[index] |= 1U << next;
    }

    // Counts are `int`, so a huge message goes in blocks, padding included.
    const bool huge = bytes > INT_MAX;
    const int count = (int)divide_up((int64_t)bytes, huge ? MAILBOX_ALIGNMENT : 1);
    MPI_Datatype type = huge ? messages->block : MPI_BYTE;
    for (int slot = 0; slot < SLOTS; slot++) {
        void *buffer = mailbox->buffer[slot][lead];
        MPI_Request *request = &requests->request[slot][index];
        if (sends)
            MPI_CHECK(MPI_Send_init(buffer, count, type, peer, tag, setup->comm->mpi, request));
        else
            MPI_CHECK(MPI_Recv_init(buffer, count, type, peer, tag, setup->comm->mpi, request));
    }
    return end - first;
}

// Returns the number of sends.
static int add_requests(const Messages *messages, Requests *requests, const Mailbox *out,
                        const Mailbox *in, size_t most_bytes) {
    int sends = 0;
    for (int i = 0; i < in->count;)
        i += add_bundle(messages, requests, in, false, i, most_bytes);
    for (int i = 0; i < out->count; sends++)
        i += add_bundle(messages, requests, out, true, i, most_bytes);
    return sends;
}

void messages_open(Messages *messages, Transport *transport, const Mailbox *out, const Mailbox *in,
                   size_t bundle_bytes) {
    for (int slot = 0; slot < SLOTS; slot++)
        for (int i = 0; i < REQUESTS; i++)
            messages->bundled.request[slot][i] = messages->single.request[slot][i] =
                MPI_REQUEST_NULL;
    messages->transport = transport;
    transport->needs_host = transport->directions != 0;
    MPI_CHECK(MPI_Type_contiguous(MAILBOX_ALIGNMENT, MPI_BYTE, &messages->block));
    MPI_CHECK(MPI_Type_commit(&messages->block));
    transport->mpi_sends = add_requests(messages, &messages->bundled, out, in, bundle_bytes);
    add_requests(messages, &messages->single, out, in, 0);
}

static void free_requests(Requests *requests) {
    for (int slot = 0; slot < SLOTS; slot++)
        for (int i = 0; i < REQUESTS; i++)
            if (requests->request[slot][i] != MPI_REQUEST_NULL)
                MPI_CHECK(MPI_Request_free(&requests->request[slot][i]));
}

void messages_close(Messages *messages) {
    if (!messages->transport)
        return;
    free_requests(&messages->bundled);
    free_requests(&messages->single);
    MPI_CHECK(MPI_Type_free(&messages->block));
}

void messages_start(Messages *messages, const Exchange *exchange) {
    Transport *transport = messages->transport;
    const Directions all = transport->setup.plan->round[exchange->round].messages;
    Requests *requests = messages->active = exchange->sends == all && exchange->receives == all
                                                ? &messages->bundled
                                                : &messages->single;
    messages->unsent = exchange->sends & transport->directions;
    transport->awaited = exchange->receives & transport->directions;
    messages->first_send = transport->received_at = NAN;
    FOR_EACH_DIRECTION(direction, transport->awaited) {
        if (requests->bundle[direction])
            MPI_CHECK(MPI_Start(&requests->request[exchange->slot][direction]));
    }
}

// The emulated link holds a message back until it would have arrived. Messages leave one after
// another, and their time passes by the clock, whatever the host is doing.
static void put_on_wire(Messages *messages, int direction) {
    const TransportSetup *setup = &messages->transport->setup;
    const double rate = 1e9 * setup->settings->link_bandwidth_gbs,
                 latency = 1e-6 * setup->settings->link_latency_us;
    if (rate > 0 || latency > 0) {
        const double bytes = (double)setup->plan->neighbour[direction].send_bytes;
        messages->wire_free_at =
            fmax(messages->wire_free_at, clock_now()) + (rate > 0 ? bytes / rate : 0);
        messages->due_at[direction] = messages->wire_free_at + latency;
    }
    messages->unsent &= ~(1U << direction);
    messages->on_wire |= 1U << direction;
}

static void take_ready(Messages *messages, const Exchange *exchange,
                       Event *const ready[DIRECTIONS]) {
    Device *device = messages->transport->setup.device;
    const Event *reached = NULL;
    FOR_EACH_DIRECTION(direction, messages->unsent) {
        // Messages become ready in this order, and several may share an event.
        if (ready[direction] != reached && !device->reached(device, ready[direction]))
            return;
        reached = ready[direction];
        if (exchange->trace)
            messages->first_send = fmin(messages->first_send, clock_now());
        put_on_wire(messages, direction);
    }
}

// A bundle leaves with the last of its halos. All that are due go before anything is received,
// since a receive may copy for long while a neighbour waits. But so may a large send, and the
// device should then get to work on what has arrived.
static bool send_due(Messages *messages, int slot) {
    enum { LARGE_BYTES = 256 << 10 };
    const Directions waiting = messages->on_wire;
    FOR_EACH_DIRECTION(lead, waiting) {
        const Directions bundle = messages->active->bundle[SEND + lead];
        if (!bundle || bundle & messages->unsent)
            continue;
        const double due = messages->due_at[31 - __builtin_clz(bundle)];
        if (due > 0 && due > clock_now())
            continue;
        MPI_CHECK(MPI_Start(&messages->active->request[slot][SEND + lead]));
        messages->on_wire &= ~bundle;
        messages->sending |= bundle;
        if (messages->transport->setup.plan->neighbour[lead].send_bytes >= LARGE_BYTES)
            break;
    }
    return messages->on_wire != waiting;
}

static Directions collect(Messages *messages, int slot) {
    int count = 0, finished[REQUESTS];
    MPI_Status statuses[REQUESTS];
    Directions arrived = 0;
    const int code =
        MPI_Testsome(REQUESTS, messages->active->request[slot], &count, finished, statuses);
    // This code only says that the cause is in a status.
    for (int i = 0; code == MPI_ERR_IN_STATUS && i < count; i++)
        mpi_check(statuses[i].MPI_ERROR,
                  finished[i] >= SEND ? "sending a halo" : "receiving a halo");
    mpi_check(code, "MPI_Testsome");
    for (int i = 0; count != MPI_UNDEFINED && i < count; i++) {
        const Directions bundle = messages->active->bundle[finished[i]];
        if (finished[i] >= SEND)
            messages->sending &= ~bundle;
        else
            arrived |= bundle;
    }
    return arrived;
}

ExchangeState messages_progress(Messages *messages, const Exchange *exchange,
                                Event *const ready[DIRECTIONS], Directions *arrived) {
    Transport *transport = messages->transport;
    take_ready(messages, exchange, ready);
    const bool sent = send_due(messages, exchange->slot);
    *arrived = collect(messages, exchange->slot);
    transport->awaited &= ~*arrived;
    if (*arrived)
        transport->received_at = clock_now();
    if (messages->unsent | messages->on_wire | messages->sending | transport->awaited)
        return sent || *arrived ? EXCHANGE_MOVING : EXCHANGE_WAITING;
    if (!isnan(messages->first_send))
        trace_on_host(exchange->trace, PHASE_MESSAGE_WAIT, messages->first_send,
                      fmax(messages->first_send, transport->received_at));
    return EXCHANGE_DONE;
}
