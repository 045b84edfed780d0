#include "app/run.h"

#include "analysis/analysis.h"
#include "app/field.h"
#include "app/job.h"
#include "app/loop.h"
#include "app/verify.h"
#include "halo/transport/transport.h"
#include "io/input.h"
#include "io/output.h"
#include "report/report.h"
#include "util/clock.h"

#include <math.h>
#include <stdio.h>

// What `time_limit` allows for checking and writing the output, until a snapshot has shown it.
static const double GUESSED_BYTES_PER_S = 200e6, GUESSED_FIXED_SECONDS = 0.5, RESERVE_MARGIN = 1.5;

typedef struct {
    const Command *command;
    Config *config;
    Machine machine;
    Decomposition split;
    Solver *solver;
    Results *results;
} Run;

static double global_values(const Config *config) {
    return (double)box_cells(box_of_size(config->grid)) * config->variables;
}

static void describe_setup(const Run *run) {
    const Solver *solver = run->solver;
    const Machine *machine = &run->machine;
    Summary *summary = &run->results->summary;
    run->results->seat = machine->seat;
    run->results->box = solver->plan->box;

    int64_t direct = 0, through_mpi = 0;
    FOR_EACH_DIRECTION(direction, solver->plan->messages) {
        const TransportKind path = solver->transport->path[direction];
        ++*(transport_is_direct(path) ? &direct : &through_mpi);
    }
    summary->direct_messages = job_sum_count(direct);
    summary->mpi_messages = job_sum_count(through_mpi);
    summary->message_bytes = job_max_count((int64_t)solver->plan->message_bytes);
    summary->memory_bytes = job_max_count((int64_t)solver->memory_bytes);
    summary->ranks = job_ranks();
    summary->emulated = config_emulates_link(run->config);
    summary->one_pass = solver->one_pass;
    summary->hosts = machine->hosts;
    summary->gpus = machine->gpus;
    summary->ranks_per_gpu = machine->ranks_per_gpu;
    summary->mps = machine->mps;
    summary->shares_cores = machine->shares_cores;
    summary->trial_mpi_seconds = solver->trial_mpi_seconds;
    summary->trial_staged_seconds = solver->trial_staged_seconds;
}

// Whatever can be refused is refused before any file is touched.
static bool set_up(Run *run, Error *error) {
    Config *config = run->config;
    if (!initial_file_inspect(config, error) || !machine_create(&run->machine, config, error) ||
        !job_agree(decomposition_create(&run->split, config, job_ranks(), run->machine.host_of_rank,
                                        error),
                   error) ||
        !restart_inspect(config, error))
        return false;
    run->solver = solver_create(config, &run->split, &run->machine, error);
    if (!run->solver)
        return false;
    describe_setup(run);
    return output_prepare(config, error);
}

static void warm_up_and_analyse(const Run *run, Stop *stop) {
    field_load(run->solver, INITIAL_RANDOM);
    loop_warm_up(run->solver, run->command->quiet, stop);
    if (stop->reason)
        return;
    analysis_measure_copy(run->solver, run->results);
    if (run->config->analyze)
        analysis_measure(run->solver, run->results);
}

static bool load_field(const Run *run, Error *error) {
    const FieldAccess field = field_access(run->solver);
    RestartPoint restart = {0};
    field_poison(run->solver);
    if (!restart_load(run->config, &field, &restart, error))
        return false;
    if (restart.loaded) {
        run->results->summary.step = restart.step;
        if (job_rank() == 0 && !run->command->quiet)
            fprintf(stderr, "haloapp: restarting from %s at step %lld\n", restart.path,
                    (long long)restart.step);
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
    summary->effective_bandwidth_gbs =
        summary->gcells_per_s * 2 * (double)precision_bytes(run->config->precision);
    summary->checksum = field_checksum(run->solver);
    analysis_conclude(run->solver, run->results);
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
    Loop *loop = loop_create(run->solver, run->results, run->command->quiet);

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
        snprintf(summary->stopped_by, sizeof summary->stopped_by, "%s", stop->reason);
    return ok && save(run, false, error);
}

static bool solve(const Run *run, Error *error) {
    if (run->config->verify && !verify_exchange(run->solver, run->results)) {
        run->results->summary.checksum = field_checksum(run->solver);
        return wrong_result(run, error);
    }
    const double bytes =
        global_values(run->config) * (double)precision_bytes(run->config->precision);
    Stop stop = stop_create(run->solver, GUESSED_FIXED_SECONDS + bytes / GUESSED_BYTES_PER_S);
    warm_up_and_analyse(run, &stop);
    return load_field(run, error) && step_and_save(run, &stop, error);
}

bool run_command(Command *command, Error *error) {
    Run run = {.command = command, .config = &command->config, .results = results_create()};
    const bool ok = set_up(&run, error) && solve(&run, error);

    if (ok || error->status == STATUS_WRONG_RESULT) {
        if (command->json)
            report_print_json(run.config, run.results);
        else if (!command->quiet)
            report_print(run.config, &run.split, &run.machine, run.results);
    }
    solver_free(run.solver);
    results_free(run.results);
    decomposition_free(&run.split);
    machine_free(&run.machine);
    return ok;
}
