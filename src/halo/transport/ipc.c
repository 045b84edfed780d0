// transport = ipc: the pack stores straight into the neighbour's mailbox, and a flag at the head
// of that mailbox says so. Neighbours out of reach are served through MPI in the same exchange.
#include "app/job.h"
#include "halo/transport/messages.h"
#include "util/clock.h"

#include <stdlib.h>
#include <string.h>

typedef uint32_t Flags[SLOTS][DIRECTIONS];

typedef struct {
    Transport transport;
    Backend *backend;
    const HaloPlan *plan;
    Directions direct;
    Mailbox in;
    char *peer_mailbox[DIRECTIONS];
    Directions opened;      // one direction for each peer's mapping
    Flags *flags_seen;      // pinned; for naming a neighbour that stalls
    Transport *through_mpi; // NULL if every neighbour is direct
} IpcTransport;

// What a rank tells each neighbour before they decide how to talk.
typedef struct {
    char host[HOST_BYTES], uuid[sizeof((Gpu){0}.uuid)];
} Address;

typedef struct {
    PeerHandle handle;
    size_t offset[SLOTS];
} Invitation;

static uint32_t *flag_in(void *mailbox, int slot, int direction) {
    Flags *flags = mailbox;
    return &(*flags)[slot][direction];
}

static void start(Transport *transport, const Exchange *exchange) {
    IpcTransport *self = (IpcTransport *)transport;
    Handshake flags = {0};
    FOR_EACH_DIRECTION(direction, exchange->sends & self->direct) {
        flags.signal[flags.signal_count++] =
            flag_in(self->peer_mailbox[direction], transport->slot, direction_opposite(direction));
    }
    FOR_EACH_DIRECTION(direction, exchange->receives & self->direct) {
        flags.wait[flags.wait_count++] = flag_in(self->in.memory, transport->slot, direction);
    }
    if (self->through_mpi) {
        self->through_mpi->slot = transport->slot;
        self->through_mpi->start(self->through_mpi, exchange);
    }
    if (flags.signal_count + flags.wait_count) {
        trace_begin(exchange->trace, exchange->lane, PHASE_MESSAGE_WAIT);
        self->backend->peer->handshake(self->backend, exchange->lane, &flags);
        trace_end(exchange->trace, exchange->lane, PHASE_MESSAGE_WAIT);
    }
}

static ExchangeState progress(Transport *transport, const Exchange *exchange) {
    Transport *through_mpi = ((IpcTransport *)transport)->through_mpi;
    const ExchangeState state = through_mpi->progress(through_mpi, exchange);
    transport->awaited = through_mpi->awaited;
    return state;
}

static void finish(Transport *transport, const Exchange *exchange) {
    Transport *through_mpi = ((IpcTransport *)transport)->through_mpi;
    if (through_mpi) {
        through_mpi->finish(through_mpi, exchange);
        transport->received_at = through_mpi->received_at;
    }
}

// Flags are cleared only once all are set, so those of the neighbours that kept up still stand.
static Directions abandon(Transport *transport) {
    IpcTransport *self = (IpcTransport *)transport;
    Backend *backend = self->backend;
    Directions silent = 0;
    if (self->direct) {
        Event *seen = backend->event_create(backend, false);
        backend->copy(backend, LANE_COPY_IN, self->flags_seen, self->in.memory, sizeof(Flags));
        backend->record(backend, LANE_COPY_IN, seen);
        const double deadline = clock_now() + 1;
        while (!backend->reached(backend, seen) && clock_now() < deadline)
            backend->progress(backend);
        FOR_EACH_DIRECTION(direction, backend->reached(backend, seen) ? self->direct : 0) {
            if (!(*self->flags_seen)[0][direction] && !(*self->flags_seen)[1][direction])
                silent |= 1U << direction;
        }
    }
    backend->peer->abandon(backend);
    return silent;
}

static void destroy(Transport *transport) {
    IpcTransport *self = (IpcTransport *)transport;
    Backend *backend = self->backend;
    FOR_EACH_DIRECTION(direction, self->opened) {
        backend->peer->close(backend, self->peer_mailbox[direction]);
    }
    job_barrier(); // a mailbox must outlive every mapping of it
    mailbox_free(backend, &self->in);
    if (self->flags_seen)
        backend->release(backend, MEMORY_PINNED, self->flags_seen);
    if (self->through_mpi)
        self->through_mpi->free(self->through_mpi);
    free(self);
}

// Sends mine[d] to the neighbour at d, and receives that neighbour's into theirs[d].
static void swap_with_neighbours(const HaloPlan *plan, Directions directions, const void *mine,
                                 void *theirs, size_t bytes) {
    for (int towards = 0; towards < DIRECTIONS; towards++) {
        const int from = direction_opposite(towards);
        messages_swap((const char *)mine + (size_t)towards * bytes,
                      directions >> towards & 1 ? plan->neighbour[towards].peer : NO_RANK,
                      (char *)theirs + (size_t)from * bytes,
                      directions >> from & 1 ? plan->neighbour[from].peer : NO_RANK, bytes,
                      towards);
    }
}

static Directions find_direct(const TransportSetup *setup) {
    const HaloPlan *plan = setup->plan;
    Address mine[DIRECTIONS], theirs[DIRECTIONS];
    for (int direction = 0; direction < DIRECTIONS; direction++) {
        memcpy(mine[direction].host, setup->seat->host, sizeof mine->host);
        memcpy(mine[direction].uuid, setup->seat->gpu.uuid, sizeof mine->uuid);
    }
    swap_with_neighbours(plan, plan->messages, mine, theirs, sizeof *mine);

    const int group = setup->config->ipc_ranks ? setup->config->ipc_ranks : job_ranks();
    bool reaches[DIRECTIONS] = {0}, reached[DIRECTIONS] = {0};
    FOR_EACH_DIRECTION(direction, plan->messages) {
        reaches[direction] = plan->neighbour[direction].peer / group == job_rank() / group &&
                             strcmp(theirs[direction].host, setup->seat->host) == 0 &&
                             setup->backend->peer->reaches(setup->backend, theirs[direction].uuid);
    }
    swap_with_neighbours(plan, plan->messages, reaches, reached, sizeof *reaches);

    Directions direct = 0;
    FOR_EACH_DIRECTION(direction, plan->messages) {
        direct |= (Directions)(reaches[direction] && reached[direction]) << direction;
    }
    return direct;
}

// A process can map another's allocation only once, and its own not at all.
static char *map_mailbox(IpcTransport *self, int direction, const PeerHandle *handle,
                         Error *error) {
    const Neighbour *neighbour = self->plan->neighbour;
    if (neighbour[direction].peer == job_rank())
        return self->in.memory;
    FOR_EACH_DIRECTION(earlier, self->opened) {
        if (neighbour[earlier].peer == neighbour[direction].peer)
            return self->peer_mailbox[earlier];
    }
    Error cause;
    char *mailbox = self->backend->peer->open(self->backend, handle, &cause);
    if (mailbox)
        self->opened |= 1U << direction;
    else
        error_set(error, STATUS_FAILURE,
                  "transport = ipc cannot map the memory of rank %d: %s. Ranks must see each "
                  "other's GPUs and share their IPC and PID namespaces; else use transport = auto",
                  neighbour[direction].peer, cause.text);
    return mailbox;
}

static bool connect_mailboxes(IpcTransport *self, Error *error) {
    Backend *backend = self->backend;
    PeerHandle handle = {0};
    if (!job_agree(!self->direct || backend->peer->share(backend, self->in.memory, &handle, error),
                   error))
        return false;

    Invitation mine[DIRECTIONS] = {0}, theirs[DIRECTIONS];
    FOR_EACH_DIRECTION(direction, self->direct) {
        mine[direction].handle = handle;
        for (int slot = 0; slot < SLOTS; slot++)
            mine[direction].offset[slot] =
                (size_t)((char *)self->in.buffer[slot][direction] - self->in.memory);
    }
    swap_with_neighbours(self->plan, self->direct, mine, theirs, sizeof *mine);

    FOR_EACH_DIRECTION(direction, self->direct) {
        char *mailbox = map_mailbox(self, direction, &theirs[direction].handle, error);
        if (!mailbox)
            return job_agree(false, error);
        self->peer_mailbox[direction] = mailbox;
        self->transport.path[direction] = TRANSPORT_IPC;
        for (int slot = 0; slot < SLOTS; slot++) {
            self->transport.outbox[slot][direction] = mailbox + theirs[direction].offset[slot];
            self->transport.inbox[slot][direction] = self->in.buffer[slot][direction];
        }
    }
    return job_agree(true, error);
}

Transport *transport_ipc_create(const TransportSetup *setup, Error *error) {
    IpcTransport *self = allocate(1, sizeof *self);
    Transport *transport = &self->transport;
    self->backend = setup->backend;
    self->plan = setup->plan;
    self->direct = find_direct(setup);
    self->in = mailbox_create(setup, MEMORY_DEVICE, self->direct, SLOTS, sizeof(Flags));
    self->flags_seen = self->backend->allocate(self->backend, MEMORY_PINNED, sizeof(Flags));
    if (!self->flags_seen)
        fatal("cannot allocate pinned host memory");

    const Directions remote = setup->plan->messages & ~self->direct;
    if (remote) {
        self->through_mpi = setup->mpi_reads_device ? transport_mpi_create(setup, remote)
                                                    : transport_staged_create(setup, remote);
        *transport = *self->through_mpi; // for its buffers and paths
    }
    transport->start = start;
    transport->progress = progress;
    transport->finish = finish;
    transport->abandon = abandon;
    transport->free = destroy;
    transport->device_bytes += self->in.bytes;
    if (connect_mailboxes(self, error))
        return transport;
    destroy(transport);
    return NULL;
}
