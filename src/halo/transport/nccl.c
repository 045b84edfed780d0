// transport = nccl: one group of sends and receives on the boundary lane.
#include "app/job.h"
#include "halo/transport/transport.h"

#include <stdlib.h>

typedef struct {
    Transport transport;
    Backend *backend;
    const HaloPlan *plan;
    Mailbox out, in;
} NcclTransport;

// NCCL has no tags: between two ranks, the n-th send meets the n-th receive. What is sent towards
// a direction arrives from the opposite one, so receives go in the order of their opposites.
static void start(Transport *transport, const Exchange *exchange) {
    NcclTransport *self = (NcclTransport *)transport;
    const Neighbour *neighbour = self->plan->neighbour;
    NcclCall calls[2 * DIRECTIONS];
    int count = 0;
    for (int towards = 0; towards < DIRECTIONS; towards++) {
        const int from = direction_opposite(towards);
        if (exchange->sends >> towards & 1)
            calls[count++] = (NcclCall){true, neighbour[towards].peer, self->out.buffer[0][towards],
                                        neighbour[towards].bytes};
        if (exchange->receives >> from & 1)
            calls[count++] = (NcclCall){false, neighbour[from].peer, self->in.buffer[0][from],
                                        neighbour[from].bytes};
    }
    trace_begin(exchange->trace, exchange->lane, PHASE_MESSAGE_WAIT);
    self->backend->nccl->exchange(self->backend, exchange->lane, calls, count);
    trace_end(exchange->trace, exchange->lane, PHASE_MESSAGE_WAIT);
}

static void finish(Transport *transport, const Exchange *exchange) {
    (void)transport, (void)exchange; // the lane's own order is enough
}

// Only the end of the process ends NCCL's waits: its own abort waits for every graph that uses it.
static Directions abandon(Transport *transport) {
    (void)transport;
    return 0;
}

static void destroy(Transport *transport) {
    NcclTransport *self = (NcclTransport *)transport;
    self->backend->nccl->leave(self->backend, false);
    mailbox_free(self->backend, &self->out);
    mailbox_free(self->backend, &self->in);
    free(self);
}

static bool load(const TransportSetup *setup, NcclId *id, Error *error) {
    Backend *backend = setup->backend;
    Error cause;
    if (setup->seat->gpu_ranks > 1)
        return config_refuse(setup->config, KEY_TRANSPORT, error,
                             "nccl needs a GPU for each rank, but %d ranks on %s share one; start "
                             "one rank per GPU, or use transport = ipc",
                             setup->seat->gpu_ranks, setup->seat->host);
    if (!backend->nccl)
        return config_refuse(setup->config, KEY_TRANSPORT, error,
                             "this haloapp was built without NCCL; install its header and build "
                             "again, or use transport = ipc");
    if (backend->nccl->load(backend, job_rank() == 0 ? id : NULL, &cause))
        return true;
    if (cause.status != STATUS_BAD_INPUT)
        return error_set(error, cause.status, "%s", cause.text);
    return config_refuse(setup->config, KEY_TRANSPORT, error,
                         "%s; put libnccl.so.2 on LD_LIBRARY_PATH, or use transport = ipc",
                         cause.text);
}

Transport *transport_nccl_create(const TransportSetup *setup, Error *error) {
    Backend *backend = setup->backend;
    NcclId id = {0};
    if (!job_agree(load(setup, &id, error), error))
        return NULL;
    job_broadcast(&id, sizeof id);
    if (!job_agree(backend->nccl->join(backend, &id, job_rank(), job_ranks(), error), error)) {
        backend->nccl->leave(backend, true);
        return NULL;
    }

    NcclTransport *self = allocate(1, sizeof *self);
    self->transport =
        (Transport){.start = start, .finish = finish, .abandon = abandon, .free = destroy};
    self->backend = backend;
    self->plan = setup->plan;
    // One slot is enough: a receive is queued behind the last unpack.
    self->out = mailbox_create(setup, MEMORY_DEVICE, setup->plan->messages, 1, 0);
    self->in = mailbox_create(setup, MEMORY_DEVICE, setup->plan->messages, 1, 0);
    transport_use_mailboxes(&self->transport, TRANSPORT_NCCL, &self->out, &self->in);
    return &self->transport;
}
