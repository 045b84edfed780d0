// transport = mpi: the backend's own buffers go to MPI.
#include "halo/transport/messages.h"

#include <stdlib.h>

typedef struct {
    Transport transport;
    Backend *backend;
    Mailbox out, in;
    Messages *messages;
} MpiTransport;

static void start(Transport *transport, const Exchange *exchange) {
    messages_start(((MpiTransport *)transport)->messages, exchange, transport->slot);
}

static ExchangeState progress(Transport *transport, const Exchange *exchange) {
    Directions arrived = 0;
    Messages *messages = ((MpiTransport *)transport)->messages;
    const ExchangeState state = messages_progress(messages, exchange->packed, &arrived);
    transport->awaited = messages_awaited(messages);
    return state;
}

static void finish(Transport *transport, const Exchange *exchange) {
    transport->received_at =
        messages_finish(((MpiTransport *)transport)->messages, exchange->trace);
}

static void destroy(Transport *transport) {
    MpiTransport *self = (MpiTransport *)transport;
    messages_free(self->messages);
    mailbox_free(self->backend, &self->out);
    mailbox_free(self->backend, &self->in);
    free(self);
}

Transport *transport_mpi_create(const TransportSetup *setup, Directions directions) {
    MpiTransport *self = allocate(1, sizeof *self);
    self->transport = (Transport){.start = start,
                                  .progress = progress,
                                  .finish = finish,
                                  .free = destroy,
                                  .needs_host = directions != 0};
    self->backend = setup->backend;
    self->out = mailbox_create(setup, MEMORY_DEVICE, directions, 1, 0);
    self->in = mailbox_create(setup, MEMORY_DEVICE, directions, SLOTS, 0);
    self->messages = messages_create(setup, directions, &self->out, &self->in);
    transport_use_mailboxes(&self->transport, TRANSPORT_MPI, &self->out, &self->in);
    return &self->transport;
}
