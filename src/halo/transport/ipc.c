// transport = ipc: the pack stores straight into the neighbour's ghosts or mailbox, and a flag at
// the head of that mailbox says so. Neighbours out of reach are served through MPI in the same
// exchange: as `mpi` if that is CUDA-aware, and as `staged` if not.
//
// A message can *land* in the ghosts in a step of haloapp with fuse = 1 and one round. That saves
// the unpack, but each rank must first say that it has done with those ghosts. Otherwise it goes to
// one of the mailbox's two slots, which needs no such answer. After peer_timeout with several
// rounds, the neighbours of other rounds may be named beside the silent one.
#include "halo/landing.h"
#include "halo/transport/peers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Each neighbour has a flag for the message in each slot, and one for its ghosts being free.
enum { FLAG_FREE = SLOTS, FLAGS };

typedef struct {
    _Alignas(16) char text[16];
} TestWord;

// The head of a mailbox. The window follows it.
typedef struct {
    _Alignas(MAILBOX_ALIGNMENT) uint32_t flag[FLAGS][DIRECTIONS];
    TestWord word_out, word_in[DIRECTIONS];
} Header;

typedef struct {
    Directions direct;
    bool without_atomics;
    Mapping mailbox, field[2];
    Transport *through_mpi; // NULL if every neighbour is direct
} Ipc;

static uint32_t *flag_in(void *mailbox, int flag, int direction) {
    return &((Header *)mailbox)->flag[flag][direction];
}

static void handshake(Transport *transport, const Exchange *exchange, int flag, Directions with) {
    const Ipc *ipc = transport->state;
    Device *device = transport->setup.device;
    Handshake flags = {.without_atomics = ipc->without_atomics};
    FOR_EACH_DIRECTION(direction, exchange->sends & with) {
        flags.signal[flags.signal_count++] =
            flag_in(ipc->mailbox.at[direction], flag, direction_opposite(direction));
    }
    FOR_EACH_DIRECTION(direction, exchange->receives & with) {
        flags.wait[flags.wait_count++] = flag_in(transport->in.memory, flag, direction);
    }
    if (flags.signal_count + flags.wait_count) {
        trace_begin(exchange->trace, exchange->lane, PHASE_MESSAGE_WAIT);
        device->peer->handshake(device, exchange->lane, &flags);
        trace_end(exchange->trace, exchange->lane, PHASE_MESSAGE_WAIT);
    }
}

// This rank's own last step has ended, so it need not ask itself.
static void make_way(Transport *transport, const Exchange *exchange) {
    const TransportSetup *setup = &transport->setup;
    Directions others = 0;
    FOR_EACH_DIRECTION(direction, transport->landing) {
        others |= (Directions)(setup->plan->neighbour[direction].peer != setup->comm->rank)
                  << direction;
    }
    handshake(transport, exchange, FLAG_FREE, others);
}

static void start(Transport *transport, const Exchange *exchange) {
    const Ipc *ipc = transport->state;
    if (ipc->through_mpi)
        ipc->through_mpi->start(ipc->through_mpi, exchange);
    handshake(transport, exchange, exchange->slot, ipc->direct);
}

static ExchangeState progress(Transport *transport, const Exchange *exchange) {
    Transport *through_mpi = ((Ipc *)transport->state)->through_mpi;
    const ExchangeState state = through_mpi->progress(through_mpi, exchange);
    transport->awaited = through_mpi->awaited;
    transport->received_at = through_mpi->received_at;
    return state;
}

static Directions abandon(Transport *transport) {
    const Ipc *ipc = transport->state;
    return peers_abandon(transport, ipc->direct, transport->in.memory, FLAGS, sizeof(uint32_t));
}

static void close_ipc(Transport *transport) {
    Ipc *ipc = transport->state;
    Device *device = transport->setup.device;
    mapping_close(&ipc->mailbox, device);
    for (int level = 0; level < 2; level++)
        mapping_close(&ipc->field[level], device);
    comm_barrier(transport->setup.comm); // memory must outlive every mapping of it
    transport_free(ipc->through_mpi);
}

static void connect_mailboxes(Transport *transport) {
    const Ipc *ipc = transport->state;
    const Mailbox *in = &transport->in;
    ptrdiff_t mine[DIRECTIONS][SLOTS] = {0}, theirs[DIRECTIONS][SLOTS];
    FOR_EACH_DIRECTION(direction, ipc->direct) {
        for (int slot = 0; slot < SLOTS; slot++)
            mine[direction][slot] = (char *)in->buffer[slot][direction] - in->memory;
    }
    peers_swap(&transport->setup, ipc->direct, mine, theirs, sizeof *mine);

    transport->window[DIRECTION_SELF] = in->memory + sizeof(Header);
    FOR_EACH_DIRECTION(direction, ipc->direct) {
        char *mailbox = ipc->mailbox.at[direction];
        transport->window[direction] = mailbox + sizeof(Header);
        transport->path[direction] = TRANSPORT_IPC;
        for (int slot = 0; slot < SLOTS; slot++) {
            transport->outbox[slot][direction] = mailbox + theirs[direction][slot];
            transport->inbox[slot][direction] = in->buffer[slot][direction];
        }
    }
}

// Without edge stores, x ghosts are a sector in each row. Such scattered stores through another
// process's mapping take several times as long as an unpack, so only a few are worth the launch
// that they save. Both ends of a link come to the same answer.
static Directions worth_landing(const TransportSetup *setup, Directions direct) {
    enum { FEW_ROWS = 1 << 14 };
    const HaloPlan *plan = setup->plan;
    FOR_EACH_DIRECTION(direction, direct) {
        const Neighbour *to = &plan->neighbour[direction];
        const int64_t rows =
            (int64_t)to->send_bytes / plan->layout->value_bytes / plan->domain.depth[AXIS_X];
        if (direction_step(direction, AXIS_X) && !plan->layout->edge_copies &&
            to->peer != setup->comm->rank && rows > FEW_ROWS)
            direct &= ~(1U << direction);
    }
    return direct;
}

// A field is far larger than a mailbox. If one cannot be mapped, the mailboxes serve.
static void connect_fields(Transport *transport) {
    Ipc *ipc = transport->state;
    const TransportSetup *setup = &transport->setup;
    const Directions landing = worth_landing(setup, ipc->direct);
    for (int level = 0; level < 2; level++) {
        if (comm_any(setup->comm, landing != mapping_open(&ipc->field[level], setup, landing,
                                                          setup->field[level])))
            return;
        memcpy(transport->field[level], ipc->field[level].at, sizeof transport->field[level]);
    }
    Unpacking *mine = allocate(2 * (size_t)DIRECTIONS, sizeof *mine), *theirs = mine + DIRECTIONS;
    FOR_EACH_DIRECTION(direction, landing) {
        mine[direction] = unpacking_of(setup->plan, direction);
    }
    peers_swap(setup, landing, mine, theirs, sizeof *mine);
    transport->landing = landing;
    transport->copies = landing_create(setup->plan, landing, theirs);
    free(mine);
}

// With an IOMMU or PCIe access control, a mapping can open and yet drop every write. So a kernel
// writes a word through each, as the pack will. Returns the links on which both words arrived.
static Directions test_mappings(const Transport *transport) {
    static const TestWord word = {"halo test word"};
    const Ipc *ipc = transport->state;
    Device *device = transport->setup.device;
    Header *own = (Header *)transport->in.memory, *seen = transport->seen;
    seen->word_out = word;
    device->copy(device, LANE_BULK, &own->word_out, &seen->word_out, sizeof word);
    FOR_EACH_DIRECTION(direction, ipc->direct) {
        Header *theirs = (Header *)ipc->mailbox.at[direction];
        device->copy_kernel(device, LANE_BULK, &theirs->word_in[direction_opposite(direction)],
                            &own->word_out, sizeof word);
    }
    device_reaches(device, LANE_BULK, transport->copied, INFINITY);
    comm_barrier(transport->setup.comm);
    device->copy(device, LANE_BULK, seen, own, sizeof *own);
    device_reaches(device, LANE_BULK, transport->copied, INFINITY);
    bool arrived[DIRECTIONS] = {0};
    FOR_EACH_DIRECTION(direction, ipc->direct) {
        arrived[direction] = !memcmp(&seen->word_in[direction], &word, sizeof word);
    }
    return peers_agreed(&transport->setup, ipc->direct, arrived);
}

static bool fall_back(Transport *transport, Directions remote, Error *error) {
    Transport *inner = ((Ipc *)transport->state)->through_mpi = allocate(1, sizeof *inner);
    *inner = (Transport){.setup = transport->setup, .directions = remote};
    const bool ok = transport->setup.settings->mpi_reads_device
                        ? transport_mpi_open(inner, error)
                        : transport_staged_open(inner, error);
    FOR_EACH_DIRECTION(direction, remote) {
        transport->path[direction] = inner->path[direction];
        for (int slot = 0; slot < SLOTS; slot++) {
            transport->outbox[slot][direction] = inner->outbox[slot][direction];
            transport->inbox[slot][direction] = inner->inbox[slot][direction];
        }
    }
    transport->needs_host = true;
    transport->mpi_sends = inner->mpi_sends;
    transport->device_bytes += inner->device_bytes;
    return ok;
}

bool transport_ipc_open(Transport *transport, Error *error) {
    Ipc *ipc = transport->state = allocate(1, sizeof *ipc);
    const Comm *comm = transport->setup.comm;
    transport->start = start;
    transport->make_way = make_way;
    transport->progress = progress;
    transport->abandon = abandon;
    transport->close = close_ipc;
    ipc->direct = peers_within_reach(&transport->setup, &ipc->without_atomics);

    const MailboxKind kind = {MEMORY_DEVICE, .incoming = true, SLOTS,
                              sizeof(Header) + transport->setup.window_bytes};
    const bool ready = peers_prepare(transport, sizeof(Header), error) &&
                       mailbox_create(&transport->in, transport, ipc->direct, kind, error);
    if (!comm_agree(comm, ready, error))
        return false;
    const Directions within_reach = ipc->direct;
    ipc->direct = mapping_open(&ipc->mailbox, &transport->setup, ipc->direct, transport->in.memory);
    connect_mailboxes(transport);
    ipc->direct = test_mappings(transport);
    transport->failed = within_reach & ~ipc->direct;
    if (transport->setup.field[0])
        connect_fields(transport);
    const Directions remote = transport->directions & ~ipc->direct;
    return !remote || fall_back(transport, remote, error);
}
