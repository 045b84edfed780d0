// Gives a solver its transport and the form of its step, by trial where the request says `auto`.
#include "analysis/benchmark.h"
#include "app/setup.h"
#include "app/watchdog.h"
#include "halo/transport/peers.h"

#include <math.h>

// Of a timing, and of all of a trial's: one that is long has little noise, and is not repeated.
static const double TRIAL_SECONDS = 0.01, TRIAL_BUDGET = 0.1;
enum { MOST_PAIRS = 25, TIMINGS_PER_TRIAL = 3 }; // a timing has whole pairs of batches

// `staged` must take less than this share of the time of `mpi`, in every one of the trials.
static const double CLEAR_MARGIN = 0.9;
enum { TRIALS = 3 };

bool setup_refuse_as(const Config *config, Key key, Error *error) {
    const Error cause = *error;
    return cause.status == STATUS_BAD_INPUT && config_refuse(config, key, error, "%s", cause.text);
}

static bool use_transport(Solver *solver, const Config *config, TransportKind kind, Error *error) {
    if (engine_info(solver->engine)->transport == kind)
        return true;
    watchdog_enter_library("starting the transport");
    const bool connected = solver_connect(solver, kind, error);
    watchdog_resume();
    if (!connected)
        return setup_refuse_as(config, KEY_TRANSPORT, error);
    // The first exchange sets up connections, and shows whether MPI really takes device pointers.
    setup_guard_mpi(config, kind, solver->comm);
    engine_fill_ghosts(solver->engine, NULL);
    setup_unguard_mpi();
    return true;
}

// Noise only adds time, so `seconds` keeps the best per step.
static void time_steps(Solver *solver, Permit *permit, double *seconds) {
    solver_load_trial(solver);
    const StepMode mode = engine_mode(solver->engine);
    // Steps that fill no batch are not replayed, and so take longer than the timed loop's.
    const int64_t batch = engine_info(solver->engine)->batch_steps;
    Benchmark pairs = benchmark_of_steps(solver->engine, mode, 2 * batch);
    pairs.most = MOST_PAIRS;
    pairs.permit = permit;
    const Series series = {TIMINGS_PER_TRIAL, TRIAL_SECONDS, TRIAL_BUDGET, floor};
    // The first batch is only a guess, and counts only if there is no time for more.
    double times[TIMINGS_PER_TRIAL] = {
        benchmark_once(benchmark_of_steps(solver->engine, mode, batch))};
    const int timings = benchmark_series(pairs, series, times[0], times);
    for (int i = 0; i < larger(timings, 1); i++)
        *seconds = fmin(*seconds, times[i]);
}

// `seconds` becomes NAN if the halos come out wrong.
static bool try_transport(Solver *solver, const Config *config, TransportKind kind, Permit *permit,
                          double *seconds, Error *error) {
    if (!use_transport(solver, config, kind, error))
        return false;
    time_steps(solver, permit, seconds);
    if (config->verify && engine_check_ghosts(solver->engine, NULL).wrong) {
        *seconds = NAN;
        if (solver->comm->rank == 0)
            fprintf(stderr, "haloapp: transport = %s gave wrong halos in its trial\n",
                    TRANSPORT_NAMES[kind]);
    }
    return true;
}

// Stays with `mpi` unless it gives wrong halos, or loses clearly in each trial that has time.
static bool run_trials(Solver *solver, const Config *config, Permit *permit, TransportKind *choice,
                       Error *error) {
    double *mpi = &solver->trial_mpi_seconds, *staged = &solver->trial_staged_seconds;
    // Its first exchange shows `permit` how long a trial would be.
    if (!use_transport(solver, config, TRANSPORT_MPI, error))
        return false;
    for (int trial = 0; trial < TRIALS && permit_allows(permit); trial++) {
        if (!try_transport(solver, config, TRANSPORT_MPI, permit, mpi, error) ||
            (permit_allows(permit) &&
             !try_transport(solver, config, TRANSPORT_STAGED, permit, staged, error)))
            return false;
        const bool slower = *staged < CLEAR_MARGIN * *mpi;
        *choice = slower || isnan(*mpi) ? TRANSPORT_STAGED : TRANSPORT_MPI;
        if (!slower)
            break;
    }
    return true;
}

static bool choose_transport(Solver *solver, Config *config, Permit *permit, Error *error) {
    const EngineOptions *options = &engine_info(solver->engine)->options;
    if (!setup_check_mpi(config, error))
        return false;
    if (config->transport != TRANSPORT_AUTO)
        return use_transport(solver, config, config->transport, error);
    if (!decomposition_sends(options->split)) // nothing to choose, so `auto` stays open
        return use_transport(solver, config, TRANSPORT_MPI, error);

    config->transport = usual_transport(config_needs(config));
    if (options->settings.mpi_reads_device &&
        !run_trials(solver, config, permit, &config->transport, error))
        return false;
    return use_transport(solver, config, config->transport, error);
}

static bool make_resident(Solver *solver, Config *config, Error *error) {
    if (config->transport == TRANSPORT_AUTO)
        config->transport = transport_with(TRANSPORT_HAS_WINDOWS);
    config->graph = CHOICE_OFF;
    return engine_make_resident(solver->engine, config->transport, error) ||
           setup_refuse_as(config, KEY_SCHEDULE, error);
}

Phrase setup_resident_advice(const Config *request, const Solver *solver) {
    const EngineInfo *info = engine_info(solver->engine);
    const Machine *machine = info->options.machine;
    if (machine->backend != BACKEND_CUDA || machine->hosts > 1 || machine->time_sliced)
        return (Phrase){""};
    const Phrase advice =
        config_resident_advice(request, info->options.split, info->options.kernels->tile_limits);
    const PeerAccess access = peers_least_access(solver->comm, &machine->own.gpu,
                                                 solver->level.plan, solver->level.device);
    const bool possible = access != PEER_UNREACHABLE && !info->failed &&
                          mps_thread_percentage(&machine->own) == 100 && advice.text[0];
    return comm_any(solver->comm, !possible) ? (Phrase){""} : advice;
}

// With no messages, a named transport still says whether the host is to take part.
static bool step_needs_host(const Solver *solver, const Config *config) {
    return engine_info(solver->engine)->needs_host ||
           (config->transport != TRANSPORT_AUTO &&
            !transport_has(config->transport, TRANSPORT_IS_DIRECT));
}

static void place_reductions(Solver *solver, const Config *config) {
    if (!config_reduces(config) || config->backend != BACKEND_CUDA ||
        step_needs_host(solver, config) || config_emulates_link(config))
        return;
    watchdog_enter_library("starting the transport");
    reduction_stay_on_device(solver->level.reduction);
    watchdog_resume();
}

static bool choose_graph(Solver *solver, Config *config, Error *error) {
    const bool needs_host = step_needs_host(solver, config);
    if (config->graph == CHOICE_ON && needs_host)
        return config_refuse(config, KEY_GRAPH, error,
                             "some neighbours are out of reach of ipc or failed its test, and "
                             "their MPI messages need the host in every step; use graph = auto, or "
                             "transport = nccl or nvshmem");
    if (config->graph == CHOICE_ON && config_reduces(config) &&
        !engine_info(solver->engine)->reduces_on_device)
        return config_refuse(config, KEY_GRAPH, error,
                             "the reductions of these %d ranks go through MPI on the host (see "
                             "docs/equations.md), so no graph can hold the step; use auto or off",
                             solver->comm->ranks);
    if (config->graph == CHOICE_AUTO)
        config->graph = !needs_host && engine_suits_graphs(solver->engine) ? CHOICE_ON : CHOICE_OFF;
    if (config->graph == CHOICE_ON)
        engine_renew_graphs(solver->engine);
    return true;
}

// Keeps the shell unless it loses clearly in each trial that has time.
static bool shell_loses(Solver *solver, Permit *permit) {
    double *seconds[] = {&solver->trial_shell_seconds, &solver->trial_one_piece_seconds};
    for (int trial = 0; trial < TRIALS; trial++) {
        for (int whole = 0; whole < 2; whole++) {
            if (!permit_allows(permit))
                return one_piece_wins(*seconds[true], *seconds[false]); // not if either is untimed
            engine_sweep_whole(solver->engine, whole);
            time_steps(solver, permit, seconds[whole]);
        }
        if (!one_piece_wins(*seconds[true], *seconds[false]))
            return false;
    }
    return true;
}

// On a GPU, a shell can cost more than it hides.
static bool takes_one_piece(Solver *solver, const Config *config, Permit *permit) {
    const EngineInfo *info = engine_info(solver->engine);
    const EngineOptions *options = &info->options;
    if (config->shell != CHOICE_AUTO)
        return config->shell == CHOICE_OFF;
    if (config->backend != BACKEND_CUDA || !decomposition_sends(options->split) ||
        config_needing_shell(config) != KEY_COUNT)
        return false;
    if (!comm_any(solver->comm, !info->no_interior))
        return false;
    // With edge stores the forms differ only in their order, which time slices would drown.
    const bool has_shell = !options->plan->layout->edge_copies;
    if (config->schedule == SCHEDULE_SERIAL)
        return has_shell;
    return (has_shell || !options->machine->time_sliced) && shell_loses(solver, permit);
}

static bool make_streamed(Solver *solver, Config *config, Permit *permit, Error *error) {
    if (!choose_transport(solver, config, permit, error))
        return false;
    place_reductions(solver, config);
    if (!choose_graph(solver, config, error))
        return false;
    engine_sweep_whole(solver->engine, takes_one_piece(solver, config, permit));
    if (config->graph == CHOICE_ON)
        engine_use_graphs(solver->engine, config->analyze);
    return true;
}

static bool load_weights(Solver *solver, const Config *config, Error *error) {
    watchdog_pause(config_field_bytes(config));
    const bool ok = solver_load_weights(solver, error);
    watchdog_resume();
    return ok;
}

void setup_free_solver(Solver *solver) {
    watchdog_guard(NULL);
    solver_free(solver);
}

Solver *setup_solver(Config *config, const Machine *machine, const Decomposition *split,
                     Permit *permit, Error *error) {
    config->cuda_aware = cuda_aware_choose(machine, config->cuda_aware);
    Solver *solver = footprint_fits(config, machine, split, error)
                         ? solver_create(config, machine, split, error)
                         : NULL;
    watchdog_guard(solver ? solver->engine : NULL);
    if (solver &&
        (config->schedule == SCHEDULE_RESIDENT ? make_resident(solver, config, error)
                                               : make_streamed(solver, config, permit, error)) &&
        load_weights(solver, config, error))
        return solver;
    setup_free_solver(solver);
    return NULL;
}
