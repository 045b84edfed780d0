#include "halo/transport/cuda_aware.h"

#include "app/job.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

bool cuda_aware_claimed(void) {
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

static char last_words[512];
static size_t last_words_length;

static void explain_crash(int number) {
    (void)number;
    const ssize_t written = write(STDERR_FILENO, last_words, last_words_length);
    (void)written; // there is nowhere left to report to
    _exit(STATUS_FAILURE);
}

void cuda_aware_guard(bool on) {
    static const int signals[] = {SIGSEGV, SIGBUS};
    static struct sigaction before[2];
    snprintf(
        last_words, sizeof last_words,
        "haloapp: rank %d on %s: MPI crashed on a device buffer, so it is not CUDA-aware. %s\n",
        job_rank(), job_host(), CUDA_AWARE_ADVICE);
    last_words_length = strlen(last_words);
    const struct sigaction guard = {.sa_handler = explain_crash};
    for (int i = 0; i < 2; i++)
        if (on ? sigaction(signals[i], &guard, &before[i])
               : sigaction(signals[i], &before[i], NULL))
            fatal("sigaction failed: %s", strerror(errno));
}
