// transport = ipc: the pack stores straight into the neighbour's mailbox, and a flag at the head
// of that mailbox says so. Neighbours out of reach are served through MPI in the same exchange.
#include "halo/transport/transport.h"

#include <string.h>

typedef uint32_t Flags[SLOTS][DIRECTIONS];

typedef struct {
    Directions direct;
    char *peer_mailbox[DIRECTIONS];
    Directions opened;      // one direction for each peer's mapping
    Flags *flags_seen;      // pinned; for naming a neighbour that stalls
    Transport *through_mpi; // NULL if every neighbour is direct
} Ipc;

// How a neighbour can map this rank's mailbox, and where in it its messages go.
typedef struct {
    PeerHandle handle;
    size_t offset[SLOTS];
} MailboxAddress;

static uint32_t *flag_in(void *mailbox, int slot, int direction) {
    Flags *flags = mailbox;
    return &(*flags)[slot][direction];
}

static void start(Transport *transport, const Exchange *exchange) {
    const Ipc *ipc = transport->state;
    Device *device = transport->setup.device;
    Handshake flags = {0};
    FOR_EACH_DIRECTION(direction, exchange->sends & ipc->direct) {
        flags.signal[flags.signal_count++] =
            flag_in(ipc->peer_mailbox[direction], exchange->slot, direction_opposite(direction));
    }
    FOR_EACH_DIRECTION(direction, exchange->receives & ipc->direct) {
        flags.wait[flags.wait_count++] = flag_in(transport->in.memory, exchange->slot, direction);
    }
    if (ipc->through_mpi)
        ipc->through_mpi->start(ipc->through_mpi, exchange);
    if (flags.signal_count + flags.wait_count) {
        trace_begin(exchange->trace, exchange->lane, PHASE_MESSAGE_WAIT);
        device->peer->handshake(device, exchange->lane, &flags);
        trace_end(exchange->trace, exchange->lane, PHASE_MESSAGE_WAIT);
    }
}

static ExchangeState progress(Transport *transport, const Exchange *exchange) {
    Transport *through_mpi = ((Ipc *)transport->state)->through_mpi;
    const ExchangeState state = through_mpi->progress(through_mpi, exchange);
    transport->awaited = through_mpi->awaited;
    transport->received_at = through_mpi->received_at;
    return state;
}

// Flags are cleared only once all are set, so a neighbour with no flag set has sent nothing.
static Directions abandon(Transport *transport) {
    const Ipc *ipc = transport->state;
    Device *device = transport->setup.device;
    Directions silent = 0;
    if (ipc->direct) {
        device->copy(device, LANE_COPY_IN, ipc->flags_seen, transport->in.memory, sizeof(Flags));
        const bool seen =
            device_reaches(device, LANE_COPY_IN, device->event_create(device, false), 1);
        FOR_EACH_DIRECTION(direction, seen ? ipc->direct : 0) {
            if (!(*ipc->flags_seen)[0][direction] && !(*ipc->flags_seen)[1][direction])
                silent |= 1U << direction;
        }
    }
    device->peer->abandon(device);
    return silent;
}

static void close_ipc(Transport *transport) {
    const Ipc *ipc = transport->state;
    Device *device = transport->setup.device;
    FOR_EACH_DIRECTION(direction, ipc->opened) {
        device->peer->close(device, ipc->peer_mailbox[direction]);
    }
    comm_barrier(transport->setup.comm); // a mailbox must outlive every mapping of it
    device->release(device, MEMORY_PINNED, ipc->flags_seen);
    transport_free(ipc->through_mpi);
}

// Sends mine[d] to the neighbour at d, and receives that neighbour's into theirs[d].
static void swap_with_neighbours(const TransportSetup *setup, Directions directions,
                                 const void *mine, void *theirs, size_t bytes) {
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

static Directions find_direct(const TransportSetup *setup) {
    const HaloPlan *plan = setup->plan;
    RankInfo mine[DIRECTIONS], theirs[DIRECTIONS];
    for (int direction = 0; direction < DIRECTIONS; direction++)
        mine[direction] = *setup->own;
    swap_with_neighbours(setup, plan->messages, mine, theirs, sizeof *mine);

    const int group = setup->settings->ipc_ranks ? setup->settings->ipc_ranks : setup->comm->ranks;
    bool reaches[DIRECTIONS] = {0}, reached[DIRECTIONS] = {0};
    FOR_EACH_DIRECTION(direction, plan->messages) {
        reaches[direction] =
            plan->neighbour[direction].peer / group == setup->comm->rank / group &&
            strcmp(theirs[direction].host, setup->own->host) == 0 &&
            setup->device->peer->reaches(setup->device, theirs[direction].gpu.uuid);
    }
    swap_with_neighbours(setup, plan->messages, reaches, reached, sizeof *reaches);

    Directions direct = 0;
    FOR_EACH_DIRECTION(direction, plan->messages) {
        direct |= (Directions)(reaches[direction] && reached[direction]) << direction;
    }
    return direct;
}

// A process can map another's allocation only once, and its own not at all.
static char *map_mailbox(Transport *transport, int direction, const PeerHandle *handle,
                         Error *error) {
    Ipc *ipc = transport->state;
    const Neighbour *neighbour = transport->setup.plan->neighbour;
    if (neighbour[direction].peer == transport->setup.comm->rank)
        return transport->in.memory;
    FOR_EACH_DIRECTION(earlier, ipc->opened) {
        if (neighbour[earlier].peer == neighbour[direction].peer)
            return ipc->peer_mailbox[earlier];
    }
    Error cause;
    char *mailbox = transport->setup.device->peer->open(transport->setup.device, handle, &cause);
    if (mailbox)
        ipc->opened |= 1U << direction;
    else
        error_set(error, STATUS_FAILURE,
                  "transport = ipc cannot map the memory of rank %d: %s. Ranks must see each "
                  "other's GPUs and share their IPC and PID namespaces; else use transport = auto",
                  neighbour[direction].peer, cause.text);
    return mailbox;
}

static bool connect_mailboxes(Transport *transport, const PeerHandle *handle, Error *error) {
    Ipc *ipc = transport->state;
    const Mailbox *in = &transport->in;
    MailboxAddress mine[DIRECTIONS] = {0}, theirs[DIRECTIONS];
    FOR_EACH_DIRECTION(direction, ipc->direct) {
        mine[direction].handle = *handle;
        for (int slot = 0; slot < SLOTS; slot++)
            mine[direction].offset[slot] =
                (size_t)((char *)in->buffer[slot][direction] - in->memory);
    }
    swap_with_neighbours(&transport->setup, ipc->direct, mine, theirs, sizeof *mine);

    FOR_EACH_DIRECTION(direction, ipc->direct) {
        char *mailbox = map_mailbox(transport, direction, &theirs[direction].handle, error);
        if (!mailbox)
            return false;
        ipc->peer_mailbox[direction] = mailbox;
        transport->path[direction] = TRANSPORT_IPC;
        for (int slot = 0; slot < SLOTS; slot++) {
            transport->outbox[slot][direction] = mailbox + theirs[direction].offset[slot];
            transport->inbox[slot][direction] = in->buffer[slot][direction];
        }
    }
    return true;
}

static bool fall_back(Transport *transport, Directions remote, Error *error) {
    Transport *inner = ((Ipc *)transport->state)->through_mpi = allocate(1, sizeof *inner);
    *inner = (Transport){.setup = transport->setup, .directions = remote};
    const bool ok = transport->setup.settings->mpi_reads_device
                        ? transport_mpi_open(inner, error)
                        : transport_staged_open(inner, error);
    memcpy(transport->outbox, inner->outbox, sizeof inner->outbox);
    memcpy(transport->inbox, inner->inbox, sizeof inner->inbox);
    memcpy(transport->path, inner->path, sizeof inner->path);
    transport->needs_host = true;
    transport->device_bytes += inner->device_bytes;
    return ok;
}

bool transport_ipc_open(Transport *transport, Error *error) {
    Ipc *ipc = transport->state = allocate(1, sizeof *ipc);
    Device *device = transport->setup.device;
    transport->start = start;
    transport->progress = progress;
    transport->abandon = abandon;
    transport->close = close_ipc;
    ipc->direct = find_direct(&transport->setup);
    ipc->flags_seen = device->allocate(device, MEMORY_PINNED, sizeof(Flags));

    const Directions remote = transport->directions & ~ipc->direct;
    PeerHandle handle = {0};
    const bool ready =
        (ipc->flags_seen ||
         error_set(error, STATUS_FAILURE, "cannot allocate pinned host memory")) &&
        mailbox_create(&transport->in, transport, MEMORY_DEVICE, ipc->direct, SLOTS, sizeof(Flags),
                       error) &&
        (!remote || fall_back(transport, remote, error)) &&
        (!ipc->direct || device->peer->share(device, transport->in.memory, &handle, error));
    return comm_agree(transport->setup.comm, ready, error) &&
           connect_mailboxes(transport, &handle, error);
}
