// transport = staged: through pinned host memory, so any MPI will do. Each message moves on as
// soon as it can: while one is copied out, another is in MPI and a third is copied in.
#include "halo/transport/messages.h"

#include <stdlib.h>

typedef struct {
    Transport transport;
    Backend *backend;
    const HaloPlan *plan;
    Directions directions;
    Mailbox out, host_out, host_in, in;
    Event *copied_out[DIRECTIONS], *copied_in;
    Messages *messages;
} StagedTransport;

static void start(Transport *transport, const Exchange *exchange) {
    StagedTransport *self = (StagedTransport *)transport;
    Backend *backend = self->backend;
    const Event *awaited = NULL;
    FOR_EACH_DIRECTION(direction, exchange->sends & self->directions) {
        if (exchange->packed[direction] != awaited)
            backend->wait(backend, LANE_COPY_OUT, exchange->packed[direction]);
        awaited = exchange->packed[direction];
        trace_begin(exchange->trace, LANE_COPY_OUT, PHASE_COPY_OUT);
        backend->copy(backend, LANE_COPY_OUT, self->host_out.buffer[0][direction],
                      self->out.buffer[0][direction], self->plan->neighbour[direction].bytes);
        trace_end(exchange->trace, LANE_COPY_OUT, PHASE_COPY_OUT);
        backend->record(backend, LANE_COPY_OUT, self->copied_out[direction]);
    }
    messages_start(self->messages, exchange, transport->slot);
}

static ExchangeState progress(Transport *transport, const Exchange *exchange) {
    StagedTransport *self = (StagedTransport *)transport;
    Directions arrived = 0;
    const ExchangeState state = messages_progress(self->messages, self->copied_out, &arrived);
    FOR_EACH_DIRECTION(direction, arrived) {
        trace_begin(exchange->trace, LANE_COPY_IN, PHASE_COPY_IN);
        self->backend->copy(self->backend, LANE_COPY_IN,
                            self->in.buffer[transport->slot][direction],
                            self->host_in.buffer[transport->slot][direction],
                            self->plan->neighbour[direction].bytes);
        trace_end(exchange->trace, LANE_COPY_IN, PHASE_COPY_IN);
    }
    transport->awaited = messages_awaited(self->messages);
    return state;
}

static void finish(Transport *transport, const Exchange *exchange) {
    StagedTransport *self = (StagedTransport *)transport;
    self->backend->record(self->backend, LANE_COPY_IN, self->copied_in);
    self->backend->wait(self->backend, exchange->lane, self->copied_in);
    transport->received_at = messages_finish(self->messages, exchange->trace);
}

static void destroy(Transport *transport) {
    StagedTransport *self = (StagedTransport *)transport;
    Backend *backend = self->backend;
    messages_free(self->messages);
    FOR_EACH_DIRECTION(direction, self->directions) {
        backend->event_free(backend, self->copied_out[direction]);
    }
    backend->event_free(backend, self->copied_in);
    mailbox_free(backend, &self->out);
    mailbox_free(backend, &self->host_out);
    mailbox_free(backend, &self->host_in);
    mailbox_free(backend, &self->in);
    free(self);
}

Transport *transport_staged_create(const TransportSetup *setup, Directions directions) {
    StagedTransport *self = allocate(1, sizeof *self);
    Backend *backend = setup->backend;
    self->transport = (Transport){.start = start,
                                  .progress = progress,
                                  .finish = finish,
                                  .free = destroy,
                                  .needs_host = directions != 0};
    self->backend = backend;
    self->plan = setup->plan;
    self->directions = directions;
    self->out = mailbox_create(setup, MEMORY_DEVICE, directions, 1, 0);
    self->host_out = mailbox_create(setup, MEMORY_PINNED, directions, 1, 0);
    self->host_in = mailbox_create(setup, MEMORY_PINNED, directions, SLOTS, 0);
    self->in = mailbox_create(setup, MEMORY_DEVICE, directions, SLOTS, 0);
    FOR_EACH_DIRECTION(direction, directions) {
        self->copied_out[direction] = backend->event_create(backend, false);
    }
    self->copied_in = backend->event_create(backend, false);
    self->messages = messages_create(setup, directions, &self->host_out, &self->host_in);
    transport_use_mailboxes(&self->transport, TRANSPORT_STAGED, &self->out, &self->in);
    return &self->transport;
}
