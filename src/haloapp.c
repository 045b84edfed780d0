// haloapp: a 3-D stencil whose halo exchange overlaps its computation. The step is halo/step.c.
#include "app/commands.h"
#include "app/job.h"
#include "app/setup.h"
#include "app/stop.h"
#include "app/watchdog.h"
#include "cpu/runtime/simd.h"
#include "io/h5.h"
#include "util/exit.h"
#include "util/version.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static bool has_argument(int argc, char **argv, const char *argument) {
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], argument) == 0)
            return true;
    return false;
}

// Before MPI starts, each rank must read the command for itself. A pipe can be read only once, so
// that is left to rank 0, and so is reporting what is wrong.
static bool may_use_gpu(int argc, char **argv, Command *scratch) {
    if (has_argument(argc, argv, "backend=cpu") || has_argument(argc, argv, "--check"))
        return false;
    for (int i = 1; i < argc; i++) {
        struct stat file;
        if (stat(argv[i], &file) == 0 && !S_ISREG(file.st_mode))
            return true;
    }
    Error ignored;
    return !command_parse(argc, argv, scratch, &ignored) || scratch->config.backend != BACKEND_CPU;
}

static void print_about(const Command *command) {
    if (command->action == ACTION_HELP) {
        command_print_help(stdout);
        return;
    }
    const char *cuda = cuda_build_description();
    printf("haloapp %s (commit %s)\n", HALOAPP_VERSION, version_commit());
    printf("MPI:  %s\n", mpi_version());
    printf("HDF5: %s\n", h5_version());
    printf("CUDA: %s\n", cuda ? cuda : "not built in");
    printf("CPU:  OpenMP, %s\n", simd_name(simd_chosen()));
}

static bool perform(const Comm *world, const Command *command, Error *error) {
    bool (*const job)(Machine *, const Command *, Error *) =
        command->action == ACTION_RUN     ? run_command
        : command->action == ACTION_TUNE  ? tune_command
        : command->action == ACTION_LINKS ? links_command
                                          : NULL;
    if (!job || job == tune_command)
        stop_ignore();
    if (command->action == ACTION_CHECK)
        return check_command(world, command, error);
    if (job) {
        if (!job_matches_launcher(error))
            return false;
        watchdog_start(world, &command->config);
        Machine machine = machine_create(world->mpi);
        const bool ok = job(&machine, command, error);
        machine_free(&machine);
        watchdog_stop();
        return ok;
    }
    if (world->rank == 0)
        print_about(command);
    return true;
}

static bool flush_output(Error *error) {
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           error_set(error, STATUS_FAILURE, "cannot write to standard output: %s", strerror(errno));
}

int main(int argc, char **argv) {
    static Command command;
    static Error error;
    fatal_set_handler(exit_with_error);

    // These two must work where MPI cannot start, as on some login nodes.
    if ((has_argument(argc, argv, "--help") || has_argument(argc, argv, "-h") ||
         has_argument(argc, argv, "--version")) &&
        !job_has_launcher() && command_parse(argc, argv, &command, &error) &&
        (command.action == ACTION_HELP || command.action == ACTION_VERSION)) {
        print_about(&command);
        return flush_output(&error) ? STATUS_OK : STATUS_FAILURE;
    }

    stop_listen();
    if (may_use_gpu(argc, argv, &command))
        setup_gpu_early();
    const Comm *world = job_start(&argc, &argv);

    bool ok =
        comm_agree(world, world->rank != 0 || command_parse(argc, argv, &command, &error), &error);
    comm_broadcast(world, 0, &command, sizeof command);
    ok = ok && perform(world, &command, &error);
    ok = ok && comm_agree(world, flush_output(&error), &error);

    if (!ok && world->rank == 0) {
        fflush(stdout);
        fprintf(stderr, "haloapp: %s\n", error.text);
    }
    // A launcher may end the job as soon as one rank fails; rank 0 must have printed by then.
    comm_barrier(world);
    job_finish();
    return ok ? STATUS_OK : (int)error.status;
}
