// Verifies and times one candidate of --tune.
#include "analysis/benchmark.h"
#include "analysis/statistics.h"
#include "app/commands.h"
#include "app/setup.h"

#include <inttypes.h>
#include <math.h>

// The checksum's steps span a whole fused exchange and part of the next; where steps are cheap,
// also several replays of a graph.
enum { FEWEST_CHECK_STEPS = MAX_FUSE + 1, MOST_CHECK_STEPS = 131, TIMINGS = 5 };
static const double CHECK_SECONDS = 0.1, TIMING_SECONDS = 0.03, BUDGET_SECONDS = 1;

static bool halos_are_right(Solver *solver, Error *why) {
    Results *results = results_create();
    const bool right = verify_exchange(solver, results, NULL);
    if (!right)
        error_set(why, STATUS_WRONG_RESULT, "%s", results->checks[results->check_count - 1].text);
    results_free(results);
    return right;
}

static Benchmark steps_of(const Solver *solver, int64_t steps) {
    return benchmark_of_steps(solver->engine, engine_mode(solver->engine), steps);
}

// Doubles as the warm-up, and gives a first idea of the time per step.
static bool field_is_right(Solver *solver, Ranking *ranking, double *rough_seconds, Error *why) {
    const bool first = !ranking->check_steps;
    solver_load_trial(solver);
    *rough_seconds =
        benchmark_once(steps_of(solver, first ? FEWEST_CHECK_STEPS : ranking->check_steps));
    if (first) {
        const int64_t more =
            (int64_t)fmin(CHECK_SECONDS / *rough_seconds, MOST_CHECK_STEPS - FEWEST_CHECK_STEPS);
        solver_advance(solver, more);
        ranking->check_steps = FEWEST_CHECK_STEPS + more;
    }
    const uint64_t checksum = field_stats_all(solver).checksum;
    if (first)
        ranking->checksum = checksum;
    return checksum == ranking->checksum ||
           error_set(why, STATUS_WRONG_RESULT,
                     "its checksum after %" PRId64 " steps is %016" PRIx64
                     ", but the first candidate's was %016" PRIx64,
                     ranking->check_steps, checksum, ranking->checksum);
}

static void measure(Solver *solver, Candidate *candidate, double rough_seconds) {
    const Benchmark batches = steps_of(solver, engine_info(solver->engine)->batch_steps);
    const Series series = {TIMINGS, TIMING_SECONDS, BUDGET_SECONDS, ceil};
    double seconds[TIMINGS];
    const int timings = benchmark_series(batches, series, rough_seconds, seconds);
    candidate->seconds_per_step = statistics_median(seconds, timings); // sorts them
    if (timings > 1)
        candidate->spread = (seconds[timings - 1] - seconds[0]) / candidate->seconds_per_step;
}

Candidate tune_trial(const Config *config, const Machine *machine, Ranking *ranking) {
    Candidate candidate = {*config, OUTCOME_SKIPPED, .seconds_per_step = NAN, .spread = NAN};
    Error *why = &candidate.why;
    Config trial = *config;
    trial.verify = true;
    trial.analyze = false;
    Decomposition split;
    if (!config_validate(&trial, why) ||
        !config_split(&trial, machine->comm.ranks, machine->host_of_rank, &split, why))
        return candidate;
    Solver *solver = setup_solver(&trial, machine, &split, NULL, why);
    if (solver) {
        double rough_seconds = 0;
        const bool right =
            halos_are_right(solver, why) && field_is_right(solver, ranking, &rough_seconds, why);
        if (right)
            measure(solver, &candidate, rough_seconds);
        candidate.outcome = right ? OUTCOME_PASSED : OUTCOME_FAILED;
        setup_free_solver(solver);
    }
    decomposition_free(&split);
    return candidate;
}
