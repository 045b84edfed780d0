// What all transports share: their mailboxes.
#include "halo/transport/transport.h"

#include <stdlib.h>
#include <string.h>

static size_t aligned(size_t bytes) {
    return (size_t)round_up((int64_t)bytes, MAILBOX_ALIGNMENT);
}

bool mailbox_create(Mailbox *mailbox, Transport *transport, Memory kind, Directions directions,
                    int slots, size_t header_bytes, Error *error) {
    const Neighbour *neighbour = transport->setup.plan->neighbour;
    Device *device = transport->setup.device;
    size_t total = aligned(header_bytes);
    if (!directions)
        return true;
    FOR_EACH_DIRECTION(direction, directions) {
        total += (size_t)slots * aligned(neighbour[direction].bytes);
    }
    *mailbox = (Mailbox){.memory = device->allocate(device, kind, total)};
    if (!mailbox->memory)
        return error_set(error, STATUS_FAILURE,
                         "cannot allocate %zu bytes of %s memory for messages", total,
                         kind == MEMORY_DEVICE ? "device" : "pinned host");
    transport->device_bytes += kind == MEMORY_DEVICE ? total : 0;

    char *next = mailbox->memory + aligned(header_bytes);
    FOR_EACH_DIRECTION(direction, directions) {
        const size_t bytes = aligned(neighbour[direction].bytes);
        for (int slot = 0; slot < SLOTS; slot++)
            mailbox->buffer[slot][direction] = next + (size_t)(slot % slots) * bytes;
        next += (size_t)slots * bytes;
    }
    return true;
}

bool transport_use_mailboxes(Transport *transport, TransportKind path, int in_slots, Error *error) {
    const Directions directions = transport->directions;
    if (!mailbox_create(&transport->out, transport, MEMORY_DEVICE, directions, 1, 0, error) ||
        !mailbox_create(&transport->in, transport, MEMORY_DEVICE, directions, in_slots, 0, error))
        return false;
    memcpy(transport->outbox, transport->out.buffer, sizeof transport->outbox);
    memcpy(transport->inbox, transport->in.buffer, sizeof transport->inbox);
    for (int direction = 0; direction < DIRECTIONS; direction++)
        transport->path[direction] = path;
    return true;
}

void transport_free(Transport *transport) {
    if (!transport)
        return;
    Device *device = transport->setup.device;
    if (transport->close)
        transport->close(transport);
    device->release(device, MEMORY_DEVICE, transport->out.memory);
    device->release(device, MEMORY_DEVICE, transport->in.memory);
    free(transport->state);
    free(transport);
}
