// The main job, from the split to the report.
#include "analysis/analysis.h"
#include "app/commands.h"
#include "app/loop.h"
#include "app/setup.h"
#include "app/verify.h"
#include "io/input.h"
#include "io/output.h"
#include "report/report.h"

#include <stdio.h>

// For `time_limit`: how long checking and writing the output takes, until a snapshot is timed.
static const double GUESSED_BYTES_PER_S = 200e6, GUESSED_FIXED_SECONDS = 0.5, RESERVE_MARGIN = 1.5;

typedef struct {
    const Command *command;
    const Config *config; // as run
    Machine machine;
    Decomposition split;
    Solver *solver;
    Results *results;
} Run;

static double global_values(const Config *config) {
    return (double)box_cells(box_of_size(config->grid)) * config->variables;
}

// Refuses bad input before any file is written.
static bool set_up(Run *run, Config *as_run, Error *error) {
    const Config *request = &run->command->config;
    Machine *machine = &run->machine;
    const Comm *comm = &machine->comm;
    Choices choices = config_choices(request);
    if (!initial_file_inspect(comm, request, &choices, error) ||
        !setup_backend(request, machine, &choices, error) ||
        !config_split(request, comm->ranks, machine->host_of_rank, &choices, &run->split, error))
        return false;
    const Config with_grid = config_as_run(request, &choices);
    if (!restart_inspect(comm, &with_grid, error))
        return false;
    const Solver *solver = run->solver =
        setup_solver(request, machine, &run->split, &choices, error);
    if (!solver)
        return false;
    *as_run = config_as_run(request, &choices);

    run->results = analysis_start(solver->engine);
    Summary *summary = &run->results->summary;
    const size_t bytes =
        2 * layout_bytes(solver->plan->layout) + engine_info(solver->engine)->device_bytes;
    summary->memory_bytes = comm_max_count(comm, (int64_t)bytes);
    summary->trial_mpi_seconds = solver->trial_mpi_seconds;
    summary->trial_staged_seconds = solver->trial_staged_seconds;
    return output_prepare(comm, as_run, error);
}

static void warm_up_and_analyse(const Run *run, Stop *stop) {
    field_load(run->solver, INITIAL_RANDOM);
    loop_warm_up(run->solver->engine, run->config->warmup, run->command->quiet, stop);
    if (stop->reason)
        return;
    analysis_measure_copy(run->solver->engine, run->results);
    if (run->config->analyze)
        analysis_measure(run->solver->engine, run->results);
}

static bool load_field(const Run *run, Error *error) {
    const FieldAccess field = field_access(run->solver);
    int64_t *step = &run->results->summary.step;
    field_poison(run->solver);
    if (!restart_load(run->config, &field, step, error))
        return false;
    if (*restart_source()) {
        if (run->machine.comm.rank == 0 && !run->command->quiet)
            fprintf(stderr, "haloapp: restarting from %s at step %lld\n", restart_source(),
                    (long long)*step);
    } else if (run->config->initial != INITIAL_FILE) {
        field_load(run->solver, run->config->initial);
        return true;
    } else if (!initial_file_load(run->config, &field, error)) {
        return false;
    }
    field_complete(run->solver);
    return true;
}

static bool wrong_result(const Run *run, Error *error) {
    const Check *check = run->results->checks;
    while (check->passed)
        check++;
    return error_set(error, STATUS_WRONG_RESULT, "verification failed: %s", check->text);
}

// Checks the field as it stands and writes it. A wrong one is not written: it must neither replace
// a right one nor be restarted from.
static bool save(const Run *run, bool snapshot, Error *error) {
    Summary *summary = &run->results->summary;
    summary->gcells_per_s = global_values(run->config) / summary->seconds_per_step / 1e9;
    summary->effective_bandwidth_gbs = summary->gcells_per_s *
                                       EQUATIONS[run->config->equation].values_moved *
                                       (double)precision_bytes(run->config->precision);
    summary->checksum = field_stats_all(run->solver).checksum;
    analysis_conclude(run->solver->engine, run->results, false);
    if (run->config->verify && !verify_field(run->solver, run->results))
        return wrong_result(run, error);
    const FieldAccess field = field_access(run->solver);
    return !run->config->output[0] ||
           output_write(run->config, run->results, &field, snapshot, error);
}

static bool step_and_save(const Run *run, Stop *stop, Error *error) {
    const Config *config = run->config;
    Summary *summary = &run->results->summary;
    const int64_t every = config->snapshot_every;
    Loop *loop = loop_create(run->solver->engine, run->results, config->steps, run->command->quiet);

    bool ok = true;
    stop_resume(stop);
    while (ok && summary->step < config->steps && !stop->reason) {
        const int64_t snapshot = every ? (summary->step / every + 1) * every : INT64_MAX;
        loop_run(loop, smaller(snapshot, config->steps), stop);
        if (summary->step == snapshot) {
            const double start = clock_now();
            ok = save(run, true, error);
            // The next snapshot may come just before the output.
            stop->reserve = 2 * RESERVE_MARGIN * (clock_now() - start) + GUESSED_FIXED_SECONDS;
            stop_resume(stop);
        }
    }
    loop_free(loop);
    if (stop->reason && summary->step < config->steps)
        summary->stopped_by = stop->reason;
    return ok && save(run, false, error);
}

static bool solve(const Run *run, Error *error) {
    if (run->config->verify && !verify_exchange(run->solver, run->results)) {
        run->results->summary.checksum = field_stats_all(run->solver).checksum;
        return wrong_result(run, error);
    }
    const double bytes =
        global_values(run->config) * (double)precision_bytes(run->config->precision);
    Stop stop = stop_create(run->solver->engine, run->config->time_limit,
                            GUESSED_FIXED_SECONDS + bytes / GUESSED_BYTES_PER_S);
    warm_up_and_analyse(run, &stop);
    return load_field(run, error) && step_and_save(run, &stop, error);
}

bool run_command(const Comm *world, const Command *command, Error *error) {
    Config as_run;
    Run run = {.command = command, .config = &as_run, .machine = machine_create(world->mpi)};
    const bool ok = set_up(&run, &as_run, error) && solve(&run, error);

    if (world->rank == 0 && (ok || error->status == STATUS_WRONG_RESULT)) {
        if (command->json)
            report_print_json(run.config, run.results);
        else if (!command->quiet)
            report_print(run.config, &run.split, &run.machine, run.results);
    }
    solver_free(run.solver);
    if (run.results)
        results_free(run.results);
    decomposition_free(&run.split);
    machine_free(&run.machine);
    return ok;
}
