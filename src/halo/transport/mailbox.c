#include "halo/transport/transport.h"

#include <string.h>

static size_t aligned(size_t bytes) {
    return (size_t)round_up((int64_t)bytes, MAILBOX_ALIGNMENT);
}

Mailbox mailbox_create(const TransportSetup *setup, Memory kind, Directions directions, int slots,
                       size_t header_bytes) {
    const Neighbour *neighbour = setup->plan->neighbour;
    Mailbox mailbox = {.kind = kind, .bytes = aligned(header_bytes)};
    if (!directions)
        return (Mailbox){0};
    FOR_EACH_DIRECTION(direction, directions) {
        mailbox.bytes += (size_t)slots * aligned(neighbour[direction].bytes);
    }
    mailbox.memory = setup->backend->allocate(setup->backend, kind, mailbox.bytes);
    if (!mailbox.memory)
        fatal("cannot allocate %zu bytes of %s memory for messages", mailbox.bytes,
              kind == MEMORY_DEVICE ? "device" : "pinned host");

    char *next = mailbox.memory + aligned(header_bytes);
    FOR_EACH_DIRECTION(direction, directions) {
        const size_t bytes = aligned(neighbour[direction].bytes);
        for (int slot = 0; slot < SLOTS; slot++)
            mailbox.buffer[slot][direction] = next + (size_t)(slot % slots) * bytes;
        next += (size_t)slots * bytes;
    }
    return mailbox;
}

void mailbox_free(Backend *backend, Mailbox *mailbox) {
    if (mailbox->memory)
        backend->release(backend, mailbox->kind, mailbox->memory);
    mailbox->memory = NULL;
}

void transport_use_mailboxes(Transport *transport, TransportKind kind, const Mailbox *out,
                             const Mailbox *in) {
    memcpy(transport->outbox, out->buffer, sizeof transport->outbox);
    memcpy(transport->inbox, in->buffer, sizeof transport->inbox);
    transport->device_bytes = out->bytes + in->bytes;
    for (int direction = 0; direction < DIRECTIONS; direction++)
        transport->path[direction] = kind;
}
