#include "app/transport_choice.h"

#include "app/field.h"
#include "app/job.h"
#include "halo/ghost_check.h"
#include "halo/step.h"
#include "halo/transport/cuda_aware.h"
#include "halo/transport/transport.h"

#include <math.h>
#include <stdio.h>

static const double TRIAL_SECONDS = 0.02;
enum { MIN_TRIAL_EXCHANGES = 2, MAX_TRIAL_EXCHANGES = 50 };

static bool attach(Solver *solver, const TransportSetup *setup, TransportKind kind, Error *error) {
    const Directions messages = solver->plan->messages;
    if (solver->transport) {
        solver_start_together(solver);
        solver->transport->free(solver->transport);
    }
    solver->transport = kind == TRANSPORT_IPC      ? transport_ipc_create(setup, error)
                        : kind == TRANSPORT_NCCL   ? transport_nccl_create(setup, error)
                        : kind == TRANSPORT_STAGED ? transport_staged_create(setup, messages)
                                                   : transport_mpi_create(setup, messages);
    if (!solver->transport)
        return false;

    // The first exchange sets up connections, and shows whether MPI really takes device pointers.
    const bool guarded = solver->config->backend == BACKEND_CUDA && setup->mpi_reads_device &&
                         (kind == TRANSPORT_MPI || kind == TRANSPORT_IPC);
    if (guarded)
        cuda_aware_guard(true);
    step_fill_ghosts(solver);
    if (guarded)
        cuda_aware_guard(false);
    return true;
}

// Seconds per step, or NAN if the halos come out wrong.
static double try_transport(Solver *solver, const TransportSetup *setup, TransportKind kind) {
    const int fuse = solver->config->fuse;
    Error unused; // only ipc and nccl can be refused
    attach(solver, setup, kind, &unused);
    field_load(solver, INITIAL_RANDOM);
    const double first = fuse * job_max(solver_time(solver, fuse));
    const double exchanges =
        fmax(MIN_TRIAL_EXCHANGES, fmin(TRIAL_SECONDS / first, MAX_TRIAL_EXCHANGES));
    const double seconds = job_max(solver_time(solver, (int64_t)exchanges * fuse));
    if (!solver->config->verify || !ghost_check(solver).wrong)
        return seconds;
    if (job_rank() == 0)
        fprintf(stderr, "haloapp: transport = %s gave wrong halos in its trial\n",
                config_word(KEY_TRANSPORT, (int)kind));
    return NAN;
}

static TransportKind faster_transport(Solver *solver, const TransportSetup *setup) {
    if (!setup->mpi_reads_device)
        return TRANSPORT_STAGED;
    solver->trial_staged_seconds = try_transport(solver, setup, TRANSPORT_STAGED);
    solver->trial_mpi_seconds = try_transport(solver, setup, TRANSPORT_MPI);
    return isnan(solver->trial_mpi_seconds) ||
                   solver->trial_staged_seconds < solver->trial_mpi_seconds
               ? TRANSPORT_STAGED
               : TRANSPORT_MPI;
}

static bool choose_graph(const Solver *solver, Config *config, Error *error) {
    const bool needs_host = job_any(solver->transport->needs_host) ||
                            config->transport == TRANSPORT_MPI ||
                            config->transport == TRANSPORT_STAGED;
    if (config->graph == CHOICE_ON && needs_host)
        return config_refuse(config, KEY_GRAPH, error,
                             "some neighbours are out of reach of ipc, and their MPI messages need "
                             "the host in every step; use graph = auto, or transport = nccl");
    // A graph's own waits do not yield the GPU to the ranks that it is waiting for.
    if (config->graph == CHOICE_AUTO)
        config->graph = solver->backend->graph && !needs_host && !solver->machine->time_sliced
                            ? CHOICE_ON
                            : CHOICE_OFF;
    return true;
}

bool transport_choose(Solver *solver, Config *config, Error *error) {
    const bool on_gpu = config->backend == BACKEND_CUDA;
    if (on_gpu && config->cuda_aware == CHOICE_AUTO)
        config->cuda_aware = job_any(!cuda_aware_claimed()) ? CHOICE_OFF : CHOICE_ON;
    const TransportSetup setup = {.config = config,
                                  .plan = solver->plan,
                                  .backend = solver->backend,
                                  .seat = &solver->machine->seat,
                                  .mpi_reads_device = !on_gpu || config->cuda_aware == CHOICE_ON};

    if (config->transport == TRANSPORT_MPI && !setup.mpi_reads_device)
        return config_refuse(config, KEY_TRANSPORT, error,
                             "mpi hands device pointers to MPI, but %s is not CUDA-aware%s. %s",
                             job_mpi_version(),
                             config_is_set(config, KEY_CUDA_AWARE)
                                 ? " according to `cuda_aware`"
                                 : " by its own account (cuda_aware = on overrides that)",
                             CUDA_AWARE_ADVICE);
    if (config->transport == TRANSPORT_AUTO && decomposition_sends(solver->split, config))
        config->transport = faster_transport(solver, &setup);
    return attach(solver, &setup, config->transport, error) && choose_graph(solver, config, error);
}
