// transport = mpi: the device's own buffers go to MPI.
#include "halo/transport/messages.h"

#include <stdlib.h>
#include <string.h>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

static bool is_on(const char *variable) {
    const char *value = getenv(variable);
    return value && strcmp(value, "1") == 0;
}

static bool claimed_here(void) {
    if (strstr(mpi_version(), "MVAPICH2"))
        return is_on("MV2_USE_CUDA");
#if defined(OMPI_HAVE_MPI_EXT_CUDA) && OMPI_HAVE_MPI_EXT_CUDA
    return MPIX_Query_cuda_support() == 1;
#elif defined(MPIX_GPU_SUPPORT_CUDA) && !defined(CRAY_MPICH_VERSION)
    int supported = 0;
    MPI_CHECK(MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &supported));
    return supported;
#else
    return is_on("MPICH_GPU_SUPPORT_ENABLED"); // Cray's
#endif
}

Choice cuda_aware_choose(const Machine *machine, Choice asked) {
    if (machine->backend != BACKEND_CUDA || asked != CHOICE_AUTO)
        return asked;
    return comm_any(&machine->comm, !claimed_here()) ? CHOICE_OFF : CHOICE_ON;
}

static void start(Transport *transport, const Exchange *exchange) {
    messages_start(transport->state, exchange);
}

static ExchangeState progress(Transport *transport, const Exchange *exchange) {
    Directions arrived = 0;
    return messages_progress(transport->state, exchange, exchange->packed, &arrived);
}

static void close_mpi(Transport *transport) {
    messages_close(transport->state);
}

bool transport_mpi_open(Transport *transport, Error *error) {
    transport->start = start;
    transport->progress = progress;
    transport->close = close_mpi;
    transport->state = allocate(1, sizeof(Messages));
    if (!transport_use_mailboxes(transport, TRANSPORT_MPI, SLOTS, error))
        return false;
    const bool on_gpu = transport->setup.device->options.backend == BACKEND_CUDA;
    messages_open(transport->state, transport, &transport->out, &transport->in,
                  on_gpu ? GPU_BUNDLE_BYTES : HOST_BUNDLE_BYTES);
    return true;
}
