#include "halo/transport/peers.h"

#include <stdlib.h>
#include <string.h>

void peers_swap(const TransportSetup *setup, Directions directions, const void *mine, void *theirs,
                size_t bytes) {
    const Neighbour *neighbour = setup->plan->neighbour;
    for (int towards = 0; towards < DIRECTIONS; towards++) {
        const int from = direction_opposite(towards);
        comm_swap(setup->comm, (const char *)mine + (size_t)towards * bytes,
                  directions >> towards & 1 ? neighbour[towards].peer : NO_RANK,
                  (char *)theirs + (size_t)from * bytes,
                  directions >> from & 1 ? neighbour[from].peer : NO_RANK, bytes,
                  SWAP_TAG + towards);
    }
}

Directions peers_agreed(const TransportSetup *setup, Directions directions,
                        const bool yes[DIRECTIONS]) {
    bool theirs[DIRECTIONS] = {0};
    peers_swap(setup, directions, yes, theirs, sizeof *yes);
    Directions both = 0;
    FOR_EACH_DIRECTION(direction, directions) {
        both |= (Directions)(yes[direction] && theirs[direction]) << direction;
    }
    return both;
}

Directions peers_within_reach(const TransportSetup *setup, bool *without_atomics) {
    const HaloPlan *plan = setup->plan;
    RankInfo mine[DIRECTIONS], theirs[DIRECTIONS];
    for (int direction = 0; direction < DIRECTIONS; direction++)
        mine[direction] = *setup->own;
    peers_swap(setup, plan->messages, mine, theirs, sizeof *mine);

    const int group = setup->settings->ipc_ranks ? setup->settings->ipc_ranks : setup->comm->ranks;
    bool reaches[DIRECTIONS] = {0};
    FOR_EACH_DIRECTION(direction, plan->messages) {
        if (plan->neighbour[direction].peer / group != setup->comm->rank / group ||
            strcmp(theirs[direction].host, setup->own->host) != 0)
            continue;
        const PeerAccess access =
            setup->device->peer->reaches(setup->device, theirs[direction].gpu.uuid);
        reaches[direction] = access != PEER_UNREACHABLE;
        *without_atomics |= reaches[direction] && access != PEER_ATOMICS;
    }
    return peers_agreed(setup, plan->messages, reaches);
}

PeerAccess peers_least_access(const Comm *comm, const Gpu *own, const HaloPlan *plan,
                              Device *device) {
    Gpu *gpus = comm_gather(comm, own, sizeof *gpus);
    PeerAccess least = PEER_ATOMICS;
    FOR_EACH_DIRECTION(direction, plan->messages) {
        const char *uuid = gpus[plan->neighbour[direction].peer].uuid;
        least = (PeerAccess)smaller(least, device->peer->reaches(device, uuid));
    }
    free(gpus);
    return least;
}

bool peers_prepare(Transport *transport, size_t bytes, Error *error) {
    Device *device = transport->setup.device;
    transport->copied = device->event_create(device, false);
    transport->seen = device->allocate(device, MEMORY_PINNED, bytes);
    return transport->seen ||
           error_set(error, STATUS_FAILURE, "cannot allocate pinned host memory");
}

// Flags are cleared only once all are set, so a neighbour with no flag set has sent nothing.
Directions peers_abandon(Transport *transport, Directions directions, const void *flags, int rows,
                         size_t flag_bytes) {
    Device *device = transport->setup.device;
    const size_t bytes = (size_t)rows * DIRECTIONS * flag_bytes;
    device->copy(device, LANE_COPY_IN, transport->seen, flags, bytes);
    Directions silent = device_reaches(device, LANE_COPY_IN, transport->copied, 1) ? directions : 0;
    for (size_t byte = 0; silent && byte < bytes; byte++)
        if (((const char *)transport->seen)[byte])
            silent &= ~(1U << byte / flag_bytes % DIRECTIONS);
    device->peer->abandon(device);
    return silent;
}

// A process can map another's allocation only once, and its own not at all.
static char *map(Mapping *mapping, const TransportSetup *setup, int direction, void *own,
                 const PeerHandle *handle) {
    const Neighbour *neighbour = setup->plan->neighbour;
    if (neighbour[direction].peer == setup->comm->rank)
        return own;
    FOR_EACH_DIRECTION(earlier, mapping->opened) {
        if (neighbour[earlier].peer == neighbour[direction].peer)
            return mapping->at[earlier];
    }
    Error ignored;
    char *memory = setup->device->peer->open(setup->device, handle, &ignored);
    mapping->opened |= (Directions)(memory != NULL) << direction;
    return memory;
}

Directions mapping_open(Mapping *mapping, const TransportSetup *setup, Directions directions,
                        void *allocation) {
    PeerHandle mine[DIRECTIONS] = {0}, theirs[DIRECTIONS];
    Error ignored;
    bool yes[DIRECTIONS] = {directions &&
                            setup->device->peer->share(setup->device, allocation, mine, &ignored)};
    for (int direction = 1; direction < DIRECTIONS; direction++) {
        mine[direction] = mine[0];
        yes[direction] = yes[0];
    }
    const Directions shared = peers_agreed(setup, directions, yes);
    peers_swap(setup, shared, mine, theirs, sizeof *mine);
    FOR_EACH_DIRECTION(direction, shared) {
        mapping->at[direction] = map(mapping, setup, direction, allocation, &theirs[direction]);
        yes[direction] = mapping->at[direction];
    }
    return peers_agreed(setup, shared, yes);
}

void mapping_close(Mapping *mapping, Device *device) {
    FOR_EACH_DIRECTION(direction, mapping->opened) {
        device->peer->close(device, mapping->at[direction]);
    }
    *mapping = (Mapping){0};
}
