// transport = nccl: one group of sends and receives on the exchange's lane.
#include "halo/transport/network.h"
#include "halo/transport/transport.h"

// NCCL has no tags: between two ranks, the n-th send meets the n-th receive. What is sent towards
// a direction arrives from the opposite one, so receives go in the order of their opposites.
static void start(Transport *transport, const Exchange *exchange) {
    const Neighbour *neighbour = transport->setup.plan->neighbour;
    Device *device = transport->setup.device;
    NcclCall calls[2 * DIRECTIONS];
    int count = 0;
    for (int towards = 0; towards < DIRECTIONS; towards++) {
        const int from = direction_opposite(towards);
        if (exchange->sends >> towards & 1)
            calls[count++] =
                (NcclCall){true, neighbour[towards].peer, transport->outbox[0][towards],
                           neighbour[towards].send_bytes};
        if (exchange->receives >> from & 1)
            calls[count++] = (NcclCall){false, neighbour[from].peer, transport->inbox[0][from],
                                        neighbour[from].receive_bytes};
    }
    for (int i = 0; exchange->empty && i < count; i++)
        calls[i].bytes = 1;
    trace_begin(exchange->trace, exchange->lane, PHASE_MESSAGE_WAIT);
    device->nccl->exchange(device, exchange->lane, calls, count);
    trace_end(exchange->trace, exchange->lane, PHASE_MESSAGE_WAIT);
}

// Only the end of the process ends NCCL's waits: its own abort waits for every graph that uses it.
static Directions abandon(Transport *transport) {
    (void)transport;
    return 0;
}

static bool load(const TransportSetup *setup, NcclId *id, Error *error) {
    Device *device = setup->device;
    Error cause;
    if (setup->own->gpu_ranks > 1)
        return error_set(error, STATUS_BAD_INPUT,
                         "nccl needs a GPU for each rank, but %d ranks on %s share one; start "
                         "one rank per GPU, or use transport = ipc",
                         setup->own->gpu_ranks, setup->own->host);
    if (!device->nccl)
        return error_set(error, STATUS_BAD_INPUT,
                         "this build has no NCCL; install its header and build "
                         "again, or use transport = ipc");
    if (!network_suits_nccl(setup->own->local_ranks == setup->comm->ranks, error))
        return false;
    return device->nccl->load(device, setup->comm->rank == 0 ? id : NULL, &cause) ||
           error_set(error, cause.status, "%s%s", cause.text,
                     cause.status == STATUS_BAD_INPUT
                         ? "; put libnccl.so.2 on LD_LIBRARY_PATH, or use transport = ipc"
                         : "");
}

static bool join(const TransportSetup *setup, Error *error) {
    const Comm *comm = setup->comm;
    Device *device = setup->device;
    NcclId id = {0};
    if (!comm_agree(comm, load(setup, &id, error), error))
        return false;
    comm_broadcast(comm, 0, &id, sizeof id);
    if (comm_agree(comm, device->nccl->join(device, &id, comm->rank, comm->ranks, error), error))
        return true;
    device->nccl->leave(device, true);
    return false;
}

// One slot is enough: a receive is queued behind the last unpack.
bool transport_nccl_open(Transport *transport, Error *error) {
    transport->start = start;
    transport->abandon = abandon;
    return (transport->setup.device->nccl_comm || join(&transport->setup, error)) &&
           transport_use_mailboxes(transport, TRANSPORT_NCCL, 1, error);
}
