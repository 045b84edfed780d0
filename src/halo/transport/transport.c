// What all transports share: their mailboxes.
#include "halo/transport/transport.h"

#include <stdlib.h>
#include <string.h>

static size_t aligned(size_t bytes) {
    return (size_t)round_up((int64_t)bytes, MAILBOX_ALIGNMENT);
}

static bool lies_after(const Neighbour *a, const Neighbour *b) {
    return a->peer != b->peer ? a->peer > b->peer : a->round > b->round;
}

static void sort_by_peer(Mailbox *mailbox, const Neighbour *neighbour, Directions directions,
                         bool incoming) {
    for (int sent = 0; sent < DIRECTIONS; sent++) {
        const int direction = incoming ? direction_opposite(sent) : sent;
        if (!(directions >> direction & 1))
            continue;
        int at = mailbox->count++;
        for (; at && lies_after(&neighbour[mailbox->order[at - 1]], &neighbour[direction]); at--)
            mailbox->order[at] = mailbox->order[at - 1];
        mailbox->order[at] = direction;
    }
}

// Zeroed, as new memory is.
static char *take_memory(const TransportSetup *setup, Memory memory, size_t bytes) {
    Device *device = setup->device;
    MailboxPool *pool = memory == MEMORY_DEVICE ? setup->pool : NULL;
    for (int i = 0; pool && i < pool->count; i++) {
        if (pool->spare[i].all_bytes != bytes)
            continue;
        char *taken = pool->spare[i].memory;
        pool->spare[i] = pool->spare[--pool->count];
        device->set_bytes(device, taken, 0, bytes);
        return taken;
    }
    return device->allocate(device, memory, bytes);
}

static void give_back(const TransportSetup *setup, const Mailbox *mailbox) {
    MailboxPool *pool = setup->pool;
    if (pool && mailbox->memory) {
        pool->spare = grow(pool->spare, (size_t)pool->count, sizeof *mailbox);
        pool->spare[pool->count++] = *mailbox;
    } else {
        setup->device->release(setup->device, MEMORY_DEVICE, mailbox->memory);
    }
}

void mailbox_pool_free(MailboxPool *pool, Device *device) {
    for (int i = 0; i < pool->count; i++)
        device->release(device, MEMORY_DEVICE, pool->spare[i].memory);
    free(pool->spare);
}

bool mailbox_create(Mailbox *mailbox, Transport *transport, Directions directions, MailboxKind kind,
                    Error *error) {
    const Neighbour *neighbour = transport->setup.plan->neighbour;
    Device *device = transport->setup.device;
    const bool on_device = kind.memory == MEMORY_DEVICE;
    size_t slot_bytes = 0;
    if (!directions && !kind.header_bytes)
        return true;
    *mailbox = (Mailbox){0};
    FOR_EACH_DIRECTION(direction, directions) {
        mailbox->bytes[direction] =
            kind.incoming ? neighbour[direction].receive_bytes : neighbour[direction].send_bytes;
        slot_bytes += aligned(mailbox->bytes[direction]);
    }
    const size_t total = aligned(kind.header_bytes) + (size_t)kind.slots * slot_bytes;
    mailbox->all_bytes = total;
    mailbox->memory = take_memory(&transport->setup, kind.memory, total);
    if (!mailbox->memory)
        return error_set(error, STATUS_FAILURE,
                         "cannot allocate %zu bytes of %s memory for messages", total,
                         device->options.backend == BACKEND_CPU ? "host"
                         : on_device                            ? "device"
                                                                : "pinned host");
    transport->device_bytes += on_device ? total : 0;

    sort_by_peer(mailbox, neighbour, directions, kind.incoming);
    char *next = mailbox->memory + aligned(kind.header_bytes);
    for (int i = 0; i < mailbox->count; i++) {
        const int direction = mailbox->order[i];
        for (int slot = 0; slot < SLOTS; slot++)
            mailbox->buffer[slot][direction] = next + (size_t)(slot % kind.slots) * slot_bytes;
        next += aligned(mailbox->bytes[direction]);
    }
    return true;
}

bool transport_use_mailboxes(Transport *transport, TransportKind path, int in_slots, Error *error) {
    const Directions directions = transport->directions;
    const MailboxKind out = {MEMORY_DEVICE, .slots = 1},
                      in = {MEMORY_DEVICE, .incoming = true, .slots = in_slots};
    if (!mailbox_create(&transport->out, transport, directions, out, error) ||
        !mailbox_create(&transport->in, transport, directions, in, error))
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
    give_back(&transport->setup, &transport->out);
    give_back(&transport->setup, &transport->in);
    device->release(device, MEMORY_PINNED, transport->seen);
    if (transport->copied)
        device->event_free(device, transport->copied);
    copies_free(&transport->copies);
    free(transport->state);
    free(transport);
}
