// haloapp: a 3-D stencil whose halo exchange overlaps its computation. The step is run/step.c.
#include "app/check.h"
#include "app/job.h"
#include "app/run.h"
#include "app/stop.h"
#include "app/tune.h"
#include "device/device.h"
#include "device/machine.h"
#include "io/output.h"
#include "util/version.h"

#include <errno.h>
#include <string.h>

static bool has_argument(int argc, char **argv, const char *argument) {
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], argument) == 0)
            return true;
    return false;
}

static void print_version(void) {
    const char *cuda = cuda_build_description();
    printf("haloapp %s (commit %s)\n", HALOAPP_VERSION, version_commit());
    printf("MPI:  %s\n", job_mpi_version());
    printf("HDF5: %s\n", output_hdf5_version());
    printf("CUDA: %s\n", cuda ? cuda : "not built in");
    printf("CPU:  OpenMP, %s\n", cpu_backend_simd());
}

static bool perform(Command *command, Error *error) {
    if (command->action != ACTION_RUN)
        stop_ignore();
    switch (command->action) {
    case ACTION_RUN:
        return run_command(command, error);
    case ACTION_CHECK:
        return check_command(command, error);
    case ACTION_TUNE:
        return tune_command(command, error);
    case ACTION_HELP:
        if (job_rank() == 0)
            command_print_help(stdout);
        break;
    case ACTION_VERSION:
        if (job_rank() == 0)
            print_version();
        break;
    }
    return true;
}

static bool flush_output(Error *error) {
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           error_set(error, STATUS_FAILURE, "cannot write to standard output: %s", strerror(errno));
}

int main(int argc, char **argv) {
    static Command command;
    static Error error;

    // These two must work where MPI cannot start, as on some login nodes.
    if ((has_argument(argc, argv, "--help") || has_argument(argc, argv, "-h") ||
         has_argument(argc, argv, "--version")) &&
        !job_has_launcher() && command_parse(argc, argv, &command, &error) &&
        (command.action == ACTION_HELP || command.action == ACTION_VERSION))
        return perform(&command, &error) && flush_output(&error) ? STATUS_OK : STATUS_FAILURE;

    stop_listen();
    if (!has_argument(argc, argv, "backend=cpu") && !has_argument(argc, argv, "--check"))
        machine_select_gpu_early();
    job_start(&argc, &argv);

    bool ok = job_agree(job_rank() != 0 || command_parse(argc, argv, &command, &error), &error);
    job_broadcast(&command, sizeof command);
    ok = ok && perform(&command, &error);
    ok = ok && job_agree(flush_output(&error), &error);

    if (!ok && job_rank() == 0) {
        fflush(stdout);
        fprintf(stderr, "haloapp: %s\n", error.text);
    }
    // A launcher may end the job as soon as one rank fails; rank 0 must have spoken by then.
    job_barrier();
    job_finish();
    return ok ? STATUS_OK : (int)error.status;
}
