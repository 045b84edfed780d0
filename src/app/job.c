#include "app/job.h"

#include "util/exit.h"
#include "util/integers.h"

#include <limits.h>
#include <unistd.h>

static Comm world = {.host = "unknown"};

void job_abort(void) {
    fflush(stderr);
    MPI_Abort(MPI_COMM_WORLD, STATUS_FAILURE);
    _exit(STATUS_FAILURE);
}

static void abort_job(const char *text) {
    fprintf(stderr, "haloapp: rank %d on %s: %s\n", world.rank, world.host, text);
    job_abort();
}

bool job_has_launcher(void) {
    return getenv("OMPI_COMM_WORLD_RANK") || getenv("PMIX_RANK") || getenv("PMI_RANK");
}

int job_local_rank(void) {
    // Slurm is last: under mpirun inside a job, its variable numbers the daemon, not the rank.
    static const char *const names[] = {
        "OMPI_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
        "PALS_LOCAL_RANKID",          "FLUX_TASK_LOCAL_ID",        "SLURM_LOCALID"};
    for (size_t name = 0; name < COUNT_OF(names); name++) {
        const char *text = getenv(names[name]);
        if (!text)
            continue;
        char *end = NULL;
        const long value = strtol(text, &end, 10);
        if (end != text && !*end && value >= 0 && value <= INT_MAX)
            return (int)value;
    }
    return -1;
}

// An MPI that does not know the launcher makes each process a job of its own. A shell inside an
// allocation has none of these variables, or is a Slurm step with a terminal.
bool job_matches_launcher(Error *error) {
    static const char *const SIZES[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    if (world.ranks > 1 || getenv("SLURM_PTY_PORT"))
        return true;
    for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
        const char *size = getenv(SIZES[i]);
        if (!size)
            continue;
        // The first is the innermost launcher: `mpirun -np 1` may run inside a larger step.
        return strtol(size, NULL, 10) <= 1 ||
               error_set(error, STATUS_BAD_INPUT,
                         "the launcher started %.16s processes (%s), but %s made each a job of one "
                         "rank, and all would write the same files. Use that MPI's own mpirun, or "
                         "srun with the --mpi option that it was built for",
                         size, SIZES[i], mpi_version());
    }
    return true;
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
