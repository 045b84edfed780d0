// The main job, from the split to the report.
#include "analysis/analysis.h"
#include "app/commands.h"
#include "app/loop.h"
#include "app/setup.h"
#include "app/watchdog.h"
#include "io/input.h"
#include "io/output.h"
#include "report/report.h"

#include <math.h>
#include <stdio.h>

// For `time_limit`: how long checking and writing the output takes, until a snapshot is timed. Each
// host adds to the rate until the file system's own limit, and to the time that all need to meet.
static const double GUESSED_HOST_BYTES_PER_S = 200e6, GUESSED_DISK_BYTES_PER_S = 5e9;
static const double GUESSED_FIXED_SECONDS = 0.5, GUESSED_SECONDS_PER_HOST = 0.02;
static const double RESERVE_MARGIN = 1.5;

typedef struct {
    const Command *command;
    const Config *config; // as run
    Machine *machine;
    Decomposition split;
    Solver *solver;
    Results *results;
    GpuMeter *meter;
    Stop *stop;
    Phrase resident_advice;
} Run;

static bool is_silent(const Run *run) {
    return run->command->quiet || run->machine->comm.rank != 0;
}

static double guess_reserve(const Config *config, int hosts) {
    const double rate = fmin(hosts * GUESSED_HOST_BYTES_PER_S, GUESSED_DISK_BYTES_PER_S);
    return GUESSED_FIXED_SECONDS + hosts * GUESSED_SECONDS_PER_HOST +
           (double)config_field_bytes(config) / rate;
}

// Refuses bad input before any file is written.
static bool set_up(Run *run, Config *as_run, Error *error) {
    const Config *request = &run->command->config;
    Machine *machine = run->machine;
    const Comm *comm = &machine->comm;
    watchdog_pause(0);
    if (!initial_file_inspect(comm, as_run, error))
        return false;
    watchdog_enter_library("starting the backend"); // CUDA and NVML can take long
    if (!setup_backend(as_run, machine, error) ||
        !config_split(as_run, comm->ranks, machine->host_of_rank, &run->split, error))
        return false;
    run->meter = gpu_meter_create(machine, error);
    if (!run->meter)
        return false;
    watchdog_pause(0);
    if (!restart_inspect(comm, as_run, error))
        return false;
    watchdog_resume();
    run->stop = stop_create(comm, request->time_limit, guess_reserve(as_run, machine->hosts));
    Permit *trials = stop_begin_phase(run->stop, "the trials");
    const Solver *solver = run->solver = setup_solver(as_run, machine, &run->split, trials, error);
    if (!solver)
        return false;

    run->resident_advice = setup_resident_advice(request, solver);
    Results *results = run->results = analysis_start(solver->engine);
    results->own.gpu = gpu_meter_state(run->meter);
    results->own.topology = topology_read("", &machine->cpus, results->own.gpu.rating.pci);
    results->settings = environment_settings(machine, &results->setting_count);
    Summary *summary = &results->summary;
    const size_t bytes = solver_bytes(as_run, &run->split, comm->rank, solver->level.plan->layout) +
                         engine_info(solver->engine)->device_bytes;
    summary->memory_bytes = comm_max_count(comm, (int64_t)bytes);
    summary->bytes_per_cell = config_bytes_per_cell(as_run);
    config_record_pattern(as_run, summary);
    summary->trial_mpi_seconds = solver->trial_mpi_seconds;
    summary->trial_staged_seconds = solver->trial_staged_seconds;
    summary->trial_shell_seconds = solver->trial_shell_seconds;
    summary->trial_one_piece_seconds = solver->trial_one_piece_seconds;
    watchdog_pause(0);
    const bool ok = output_prepare(comm, as_run, error);
    watchdog_resume();
    return ok;
}

static void warm_up_and_analyse(const Run *run) {
    Engine *engine = run->solver->engine;
    const bool warms_up =
        run->config->warmup && permit_allows(stop_begin_phase(run->stop, "the warm-up"));
    if (warms_up) {
        solver_load_trial(run->solver);
        loop_warm_up(run->solver, is_silent(run), run->stop);
    }
    Permit *permit = stop_begin_phase(run->stop, "the analysis");
    // The graphs of reductions are recorded for batches from step 0.
    if ((!warms_up || engine_info(engine)->reduces_on_device) && permit_allows(permit))
        solver_load_trial(run->solver);
    analysis_measure_copy(engine, run->results, permit);
    solver_describe_levels(run->solver, run->results, run->config->analyze, permit);
    if (run->config->analyze)
        analysis_measure(engine, run->results, permit);
    run->results->shortened = stop_shortened(run->stop);
}

static bool load_field(const Run *run, Error *error) {
    int64_t *step = &run->results->summary.step;
    if (!solver_load(run->solver, step, error))
        return false;
    if (*restart_source() && !is_silent(run))
        fprintf(stderr, "haloapp: restarting from %s at step %lld\n", restart_source(),
                (long long)*step);
    return true;
}

static bool wrong_result(const Run *run, Error *error) {
    const Check *check = run->results->checks;
    while (check->passed)
        check++;
    return error_set(error, STATUS_WRONG_RESULT, "verification failed: %s", check->text);
}

// Checks the field as it stands and writes it. A wrong one is not written: it must neither replace
// a right one nor be restarted from. A solve that has stalled is not wrong, only short of its goal.
static bool save(const Run *run, bool snapshot, Error *error) {
    Summary *summary = &run->results->summary;
    summary->gcells_per_s = config_global_values(run->config) / summary->seconds_per_step / 1e9;
    summary->effective_bandwidth_gbs = summary->gcells_per_s * summary->bytes_per_cell;
    const bool can_converge = solver_summarise(run->solver, summary);
    run->results->accepted = false;
    analysis_conclude(run->solver->engine, run->results, false, run->resident_advice.text);
    if (run->config->verify && !verify_field(run->solver, run->results))
        return wrong_result(run, error);
    if (!can_converge) {
        run->results->check_count *= run->config->verify; // or else it is a snapshot's
        results_add_check(
            run->results, false, true,
            text_format("the residual stays at %.1e, above tolerance = %g; raise tolerance, "
                        "shift or the precision",
                        summary->residual, run->config->tolerance));
    }
    run->results->accepted = true;
    if (!run->config->output[0])
        return true;
    const FieldAccess field = field_access(run->solver);
    const double start = clock_now();
    watchdog_pause(config_field_bytes(run->config));
    const bool ok = output_write(run->config, run->results, &field, snapshot, error);
    watchdog_resume();
    if (ok && !snapshot && !run->results->output_kept) {
        summary->output_seconds = comm_max(&run->machine->comm, clock_now() - start);
        if (run->config->write_fields)
            summary->output_gbs =
                (double)config_field_bytes(run->config) / summary->output_seconds / 1e9;
    }
    return ok;
}

static bool step_and_save(const Run *run, Error *error) {
    Stop *stop = run->stop;
    const Config *config = run->config;
    Summary *summary = &run->results->summary;
    const int64_t every = config->snapshot_every;
    Loop *loop = loop_create(run->solver, run->meter, run->results, is_silent(run));

    bool ok = true;
    stop_resume(stop, guess_reserve(config, run->machine->hosts));
    while (ok && summary->step < config->steps && !solver_finished(run->solver) &&
           !stop_reason(stop)) {
        const int64_t snapshot = every ? (summary->step / every + 1) * every : INT64_MAX;
        loop_run(loop, smaller(snapshot, config->steps), stop);
        if (summary->step == snapshot) {
            const double start = clock_now();
            ok = save(run, true, error);
            // The next snapshot may come just before the output.
            stop_resume(stop, 2 * RESERVE_MARGIN * (clock_now() - start) + GUESSED_FIXED_SECONDS);
        }
    }
    loop_free(loop);
    if (stop_reason(stop) && summary->step < config->steps && !solver_finished(run->solver))
        summary->stopped_by = stop_reason(stop);
    if (summary->stopped_by && summary->step == summary->first_step)
        stop_explain_no_step(stop);
    return ok && save(run, false, error) &&
           (summary->verification != VERIFICATION_FAILED || wrong_result(run, error));
}

static bool solve(const Run *run, Error *error) {
    if (run->config->verify && !verify_exchange(run->solver, run->results,
                                                stop_begin_phase(run->stop, "the trial steps"))) {
        run->results->summary.checksum = field_stats_all(run->solver).checksum;
        return wrong_result(run, error);
    }
    warm_up_and_analyse(run);
    watchdog_pause(config_field_bytes(run->config));
    const bool loaded = load_field(run, error);
    watchdog_resume();
    return loaded && step_and_save(run, error);
}

bool run_command(Machine *machine, const Command *command, Error *error) {
    Config as_run = command->config;
    Run run = {.command = command, .config = &as_run, .machine = machine};
    const bool ok = set_up(&run, &as_run, error) && solve(&run, error);

    if (machine->comm.rank == 0 && (ok || error->status == STATUS_WRONG_RESULT)) {
        if (command->json)
            report_print_json(run.config, run.results);
        else if (!command->quiet)
            report_print(run.config, &run.split, machine, run.results);
    }
    setup_free_solver(run.solver);
    gpu_meter_free(run.meter);
    stop_free(run.stop);
    if (run.results)
        results_free(run.results);
    decomposition_free(&run.split);
    return ok;
}
