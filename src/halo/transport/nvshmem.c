// transport = nvshmem: each message is put into the neighbour's symmetric memory with a signal
// behind it, and the exchange's lane then waits for its own signals.
#include "halo/transport/network.h"
#include "halo/transport/peers.h"
#include "util/text.h"

#include <stdlib.h>
#include <string.h>

// The head of the symmetric allocation. A signal is 0, or 1 once its message is there.
typedef struct {
    uint64_t signal[SLOTS][DIRECTIONS];
} Signals;

typedef struct {
    bool joined, streams_wait;
    Directions remote; // across a network
    Signals *signals;  // symmetric; the messages follow
} Nvshmem;

// NVSHMEM runs once in a process, on one GPU and one group of ranks. Open transports share it.
static struct {
    int users;
    MPI_Group ranks;
    Gpu gpu;
} session;

// A symmetric address names the same place on every rank, so this rank's own inbox and signal
// stand for the neighbour's. The wait is ipc's: unlike NVSHMEM's it can give up, and it clears the
// signals, so that a graph can replay it.
static void start(Transport *transport, const Exchange *exchange) {
    const Nvshmem *state = transport->state;
    const Neighbour *neighbour = transport->setup.plan->neighbour;
    Device *device = transport->setup.device;
    uint64_t *signal = state->signals->signal[exchange->slot];
    trace_begin(exchange->trace, exchange->lane, PHASE_MESSAGE_WAIT);
    FOR_EACH_DIRECTION(towards, exchange->sends) {
        const int from = direction_opposite(towards);
        const Put put = {.to = transport->inbox[exchange->slot][from],
                         .from = transport->outbox[exchange->slot][towards],
                         .bytes = exchange->empty ? sizeof(float) : neighbour[towards].send_bytes,
                         .signal = &signal[from],
                         .peer = neighbour[towards].peer,
                         .returns_early = state->remote >> towards & 1};
        device->nvshmem->put_signal(device, exchange->lane, &put);
    }
    Handshake arrivals = {.without_atomics = state->streams_wait};
    FOR_EACH_DIRECTION(from, exchange->receives) {
        arrivals.wait[arrivals.wait_count++] = (uint32_t *)&signal[from]; // its low half
    }
    if (arrivals.wait_count)
        device->peer->handshake(device, exchange->lane, &arrivals);
    // Across a network, each put that waited would be a round trip.
    if (exchange->sends & state->remote)
        device->nvshmem->quiet(device, exchange->lane);
    trace_end(exchange->trace, exchange->lane, PHASE_MESSAGE_WAIT);
}

static Directions abandon(Transport *transport) {
    const Nvshmem *state = transport->state;
    return peers_abandon(transport, transport->directions, state->signals, SLOTS, sizeof(uint64_t));
}

static void close_nvshmem(Transport *transport) {
    const Nvshmem *state = transport->state;
    Device *device = transport->setup.device;
    if (state->signals)
        device->nvshmem->release(device, state->signals);
    if (state->joined && --session.users == 0) {
        device->nvshmem->leave(device);
        MPI_CHECK(MPI_Group_free(&session.ranks));
    }
}

// NVSHMEM supports signals between ranks on one GPU only if all of them can run at once.
static bool check_sharing(const RankInfo *own, Error *error) {
    const bool fits = own->gpu_ranks * mps_thread_percentage(own) <= 100 ||
                      getenv("NVSHMEM_IGNORE_CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");
    return own->gpu_ranks <= 1 || (own->gpu.under_mps && fits) ||
           error_set(error, STATUS_BAD_INPUT,
                     "%d ranks on %s share a GPU, which nvshmem allows only under MPS with "
                     "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=%d or less; or use transport = ipc",
                     own->gpu_ranks, own->host, 100 / own->gpu_ranks);
}

static bool check_session(const TransportSetup *setup, Error *error) {
    if (!session.users)
        return true;
    MPI_Group ranks = MPI_GROUP_NULL;
    int relation = MPI_UNEQUAL;
    MPI_CHECK(MPI_Comm_group(setup->comm->mpi, &ranks));
    MPI_CHECK(MPI_Group_compare(ranks, session.ranks, &relation));
    MPI_CHECK(MPI_Group_free(&ranks));
    return (relation == MPI_IDENT && !strcmp(session.gpu.uuid, setup->own->gpu.uuid)) ||
           error_set(error, STATUS_BAD_INPUT,
                     "nvshmem already serves other ranks or another GPU in this process; unbind "
                     "those sets first, or use another transport");
}

// Collective. NVSHMEM ends the process if its heap cannot grow, so the ranks look first. This
// assumes the default NVSHMEM_CUMEM_GRANULARITY, and another process may yet take the memory.
static bool heap_can_grow(const TransportSetup *setup, int64_t bytes, Error *error) {
    const double need = (double)bytes * setup->own->gpu_ranks, have = (double)cuda_free_bytes();
    const bool fits =
        need <= have ||
        error_set(error, STATUS_FAILURE,
                  "NVSHMEM's heap may take %s of a GPU on %s, but %s is free; free some memory, or "
                  "use another transport",
                  text_bytes(need).text, setup->own->host, text_bytes(have).text);
    return comm_agree(setup->comm, fits, error);
}

static bool all_gpus_are_peers(const TransportSetup *setup) {
    Gpu *gpus = comm_gather(setup->comm, &setup->own->gpu, sizeof *gpus);
    bool all = setup->own->local_ranks == setup->comm->ranks;
    for (int rank = 0; all && rank < setup->comm->ranks; rank++)
        all = setup->device->peer->reaches(setup->device, gpus[rank].uuid) >= PEER_STORES;
    free(gpus);
    return !comm_any(setup->comm, !all);
}

static bool start_nvshmem(const TransportSetup *setup, Error *error) {
    const Comm *comm = setup->comm;
    Device *device = setup->device;
    // First, since making an id already starts a thread that waits for the ranks to join.
    if (!heap_can_grow(setup, heap_bytes(TRANSPORT_NVSHMEM, 0), error))
        return false;
    NvshmemId id = {0};
    const bool loaded =
        device->nvshmem
            ? device->nvshmem->load(device, comm->rank == 0 ? &id : NULL, error)
            : error_set(error, STATUS_BAD_INPUT,
                        "this haloapp was built without NVSHMEM; set NVSHMEM_HOME and build again, "
                        "or use transport = ipc");
    if (!comm_agree(comm, loaded, error) || !device->nvshmem)
        return false;
    comm_broadcast(comm, 0, &id, sizeof id);
    const bool joined = device->nvshmem->join(device, &id, comm->rank, comm->ranks, error);
    if (!comm_agree(comm, joined, error))
        return false;
    if (!comm_agree(comm, device->nvshmem->can_signal(device, error), error)) {
        device->nvshmem->leave(device);
        return false;
    }
    MPI_CHECK(MPI_Comm_group(comm->mpi, &session.ranks));
    session.gpu = setup->own->gpu;
    return true;
}

static bool start_session(const TransportSetup *setup, Error *error) {
    const Defaults defaults = network_set_for_nvshmem(setup->own->local_ranks == setup->comm->ranks,
                                                      all_gpus_are_peers(setup));
    const bool ok = start_nvshmem(setup, error);
    network_withdraw(&defaults);
    return ok;
}

// Some signal may come over PCIe or a network. As in NVSHMEM itself, a stream waits for it only if
// that flushes the message, and from CUDA 12.5 on: before, streams cannot wait on such a heap.
static bool streams_wait(const TransportSetup *setup) {
    const Gpu *gpu = &setup->own->gpu;
    return peers_least_access(setup->comm, gpu, setup->plan, setup->device) != PEER_ATOMICS &&
           gpu->flushes_remote_writes && gpu->driver_version >= 12050;
}

// Every rank must allocate the same size, so each direction gets room for its largest message on
// any rank: an outbox, since a put over a network reads only symmetric memory, and the inboxes.
static bool create_mailboxes(Transport *transport, Error *error) {
    Nvshmem *state = transport->state;
    const TransportSetup *setup = &transport->setup;
    Device *device = setup->device;
    const int64_t head = round_up(sizeof(Signals), MAILBOX_ALIGNMENT);
    int64_t room[DIRECTIONS] = {0}, total = head;
    FOR_EACH_DIRECTION(direction, transport->directions) {
        const Neighbour *neighbour = &setup->plan->neighbour[direction];
        room[direction] =
            round_up(larger((int64_t)neighbour->send_bytes, (int64_t)neighbour->receive_bytes),
                     MAILBOX_ALIGNMENT);
    }
    MPI_WAIT(MPI_Iallreduce, MPI_IN_PLACE, room, DIRECTIONS, MPI_INT64_T, MPI_MAX,
             setup->comm->mpi);
    for (int direction = 0; direction < DIRECTIONS; direction++)
        total += (1 + SLOTS) * room[direction];

    if (!heap_can_grow(setup, round_up(total, HEAP_STEP[TRANSPORT_NVSHMEM]), error))
        return false;
    char *memory = device->nvshmem->allocate(device, (size_t)total);
    const bool allocated =
        memory ||
        error_set(error, STATUS_FAILURE,
                  "cannot allocate %lld bytes of symmetric memory for messages", (long long)total);
    if (!comm_agree(setup->comm, allocated, error) || !memory)
        return false; // releasing is collective, so what only some ranks got stays until leave()
    state->signals = (Signals *)memory;
    device->set_bytes(device, memory, 0, (size_t)total);
    transport->device_bytes = (size_t)total;

    FOR_EACH_DIRECTION(direction, transport->directions) {
        const int peer = setup->plan->neighbour[direction].peer;
        state->remote |= (Directions)!device->nvshmem->is_mapped(device, memory, peer) << direction;
    }
    char *next = memory + head;
    for (int direction = 0; direction < DIRECTIONS; direction++) {
        for (int slot = 0; slot < SLOTS; slot++) {
            transport->outbox[slot][direction] = next;
            transport->inbox[slot][direction] = next + (1 + slot) * room[direction];
        }
        next += (1 + SLOTS) * room[direction];
        transport->path[direction] = TRANSPORT_NVSHMEM;
    }
    return true;
}

// The ranks agree on the result afterwards, so no put arrives before its signal has been zeroed.
bool transport_nvshmem_open(Transport *transport, Error *error) {
    Nvshmem *state = transport->state = allocate(1, sizeof *state);
    const TransportSetup *setup = &transport->setup;
    transport->start = start;
    transport->abandon = abandon;
    transport->close = close_nvshmem;
    const bool ready = peers_prepare(transport, sizeof(Signals), error) &&
                       check_sharing(setup->own, error) && check_session(setup, error);
    if (!comm_agree(setup->comm, ready, error) || (!session.users && !start_session(setup, error)))
        return false;
    session.users++;
    state->joined = true;
    state->streams_wait = streams_wait(setup);
    return create_mailboxes(transport, error);
}
