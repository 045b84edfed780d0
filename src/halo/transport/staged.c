// transport = staged: through pinned host memory, so any MPI will do. Each message moves on as
// soon as it can: while one is copied out, another is in MPI and a third is copied in.
#include "halo/transport/messages.h"

typedef struct {
    Mailbox out, in; // on the host
    Event *copied_out[DIRECTIONS], *copied_in;
    Messages messages;
} Staged;

static void copy(const Transport *transport, const Exchange *exchange, Lane lane, int direction,
                 const Mailbox *to, const Mailbox *from) {
    const Phase phase = lane == LANE_COPY_OUT ? PHASE_COPY_OUT : PHASE_COPY_IN;
    Device *device = transport->setup.device;
    trace_begin(exchange->trace, lane, phase);
    device->copy(device, lane, to->buffer[exchange->slot][direction],
                 from->buffer[exchange->slot][direction], to->bytes[direction]);
    trace_end(exchange->trace, lane, phase);
}

static void start(Transport *transport, const Exchange *exchange) {
    Staged *staged = transport->state;
    Device *device = transport->setup.device;
    const Event *awaited = NULL;
    FOR_EACH_DIRECTION(direction, exchange->sends & transport->directions) {
        if (exchange->packed[direction] != awaited)
            device->wait(device, LANE_COPY_OUT, exchange->packed[direction]);
        awaited = exchange->packed[direction];
        copy(transport, exchange, LANE_COPY_OUT, direction, &staged->out, &transport->out);
        device->record(device, LANE_COPY_OUT, staged->copied_out[direction]);
    }
    messages_start(&staged->messages, exchange);
}

static ExchangeState progress(Transport *transport, const Exchange *exchange) {
    Staged *staged = transport->state;
    Directions arrived = 0;
    const ExchangeState state =
        messages_progress(&staged->messages, exchange, staged->copied_out, &arrived);
    FOR_EACH_DIRECTION(direction, arrived) {
        copy(transport, exchange, LANE_COPY_IN, direction, &transport->in, &staged->in);
    }
    if (state == EXCHANGE_DONE)
        device_order(transport->setup.device, LANE_COPY_IN, exchange->lane, staged->copied_in);
    return state;
}

static void close_staged(Transport *transport) {
    Staged *staged = transport->state;
    Device *device = transport->setup.device;
    messages_close(&staged->messages);
    FOR_EACH_DIRECTION(direction, transport->directions) {
        device->event_free(device, staged->copied_out[direction]);
    }
    device->event_free(device, staged->copied_in);
    device->release(device, MEMORY_PINNED, staged->out.memory);
    device->release(device, MEMORY_PINNED, staged->in.memory);
}

bool transport_staged_open(Transport *transport, Error *error) {
    Staged *staged = transport->state = allocate(1, sizeof *staged);
    Device *device = transport->setup.device;
    const Directions directions = transport->directions;
    transport->start = start;
    transport->progress = progress;
    transport->close = close_staged;
    FOR_EACH_DIRECTION(direction, directions) {
        staged->copied_out[direction] = device->event_create(device, false);
    }
    staged->copied_in = device->event_create(device, false);
    const MailboxKind out = {MEMORY_PINNED, .slots = 1},
                      in = {MEMORY_PINNED, .incoming = true, .slots = SLOTS};
    if (!transport_use_mailboxes(transport, TRANSPORT_STAGED, SLOTS, error) ||
        !mailbox_create(&staged->out, transport, directions, out, error) ||
        !mailbox_create(&staged->in, transport, directions, in, error))
        return false;
    messages_open(&staged->messages, transport, &staged->out, &staged->in, HOST_BUNDLE_BYTES);
    return true;
}
