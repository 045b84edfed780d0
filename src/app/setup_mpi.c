// Whether MPI takes device pointers: by its own account, and then in fact.
#include "app/setup.h"
#include "halo/transport/transport.h"
#include "util/prose.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

bool setup_check_mpi(const Config *config, Error *error) {
    return obstacle_to(config_needs(config)) != MPI_LACKS_CUDA ||
           config_refuse(config, KEY_TRANSPORT, error,
                         "%s hands device pointers to MPI, but %s is not CUDA-aware%s. %s",
                         TRANSPORT_NAMES[config->transport], mpi_version(),
                         config_is_set(config, KEY_CUDA_AWARE)
                             ? " according to `cuda_aware`"
                             : " by its own account (cuda_aware = on overrides that)",
                         CUDA_AWARE_ADVICE);
}

static const int CRASHES[] = {SIGSEGV, SIGBUS};
static struct sigaction earlier[COUNT_OF(CRASHES)];
static Prose crash_message;

static void explain_crash(int number) {
    (void)number;
    const ssize_t written = write(STDERR_FILENO, crash_message.text, crash_message.length);
    (void)written; // there is nowhere left to report to
    _exit(STATUS_FAILURE);
}

void setup_guard_mpi(const Config *config, TransportKind kind, const Comm *comm) {
    if (config->backend != BACKEND_CUDA || config->cuda_aware != CHOICE_ON ||
        !transport_has(kind, TRANSPORT_NEEDS_CUDA_AWARE | TRANSPORT_FALLS_BACK))
        return;
    prose_add(
        &crash_message,
        "haloapp: rank %d on %s: MPI crashed on a device buffer, so it is not CUDA-aware. %s\n",
        comm->rank, comm->host, CUDA_AWARE_ADVICE);
    const struct sigaction guard = {.sa_handler = explain_crash};
    for (size_t i = 0; i < COUNT_OF(CRASHES); i++)
        if (sigaction(CRASHES[i], &guard, &earlier[i]))
            fatal("sigaction failed: %s", strerror(errno));
}

void setup_unguard_mpi(void) {
    for (size_t i = 0; crash_message.length && i < COUNT_OF(CRASHES); i++)
        if (sigaction(CRASHES[i], &earlier[i], NULL))
            fatal("sigaction failed: %s", strerror(errno));
    crash_message = (Prose){0};
}
