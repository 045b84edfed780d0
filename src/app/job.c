#include "app/job.h"

#include "util/exit.h"

#include <unistd.h>

static Comm world = {.host = "unknown"};

static void abort_job(const char *text) {
    fprintf(stderr, "haloapp: rank %d on %s: %s\n", world.rank, world.host, text);
    fflush(stderr);
    MPI_Abort(MPI_COMM_WORLD, STATUS_FAILURE);
    _exit(STATUS_FAILURE);
}

bool job_has_launcher(void) {
    return getenv("OMPI_COMM_WORLD_RANK") || getenv("PMIX_RANK") || getenv("PMI_RANK");
}

const Comm *job_start(int *argc, char ***argv) {
    // OpenMP threads compute, but only the main thread calls MPI.
    int provided = 0;
    if (MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS)
        fatal("MPI_Init_thread failed");
    fatal_set_handler(abort_job);
    world = comm_wrap(MPI_COMM_WORLD);
    MPI_CHECK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    return &world;
}

void job_finish(void) {
    fatal_set_handler(exit_with_error);
    if (MPI_Finalize() != MPI_SUCCESS)
        fatal("rank %d on %s: MPI_Finalize failed", world.rank, world.host);
}
