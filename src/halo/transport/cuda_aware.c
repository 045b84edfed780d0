#include "halo/transport/cuda_aware.h"

#include <stdlib.h>
#include <string.h>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

static bool claimed_here(void) {
#if defined(OMPI_HAVE_MPI_EXT_CUDA) && OMPI_HAVE_MPI_EXT_CUDA
    return MPIX_Query_cuda_support() == 1;
#elif defined(MPIX_GPU_SUPPORT_CUDA) && !defined(CRAY_MPICH_VERSION)
    int supported = 0;
    MPI_CHECK(MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &supported));
    return supported;
#else
    const char *cray_switch = getenv("MPICH_GPU_SUPPORT_ENABLED");
    return cray_switch && strcmp(cray_switch, "1") == 0;
#endif
}

Choice cuda_aware_choose(const Machine *machine, Choice asked) {
    if (machine->backend != BACKEND_CUDA || asked != CHOICE_AUTO)
        return asked;
    return comm_any(&machine->comm, !claimed_here()) ? CHOICE_OFF : CHOICE_ON;
}
