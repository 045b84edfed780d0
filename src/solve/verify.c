#include "solve/verify.h"

#include "physics/initial.h"

#include <math.h>

static bool add_ghost_check(Results *results, const GhostCheck *ghosts, const char *when) {
    if (ghosts->wrong)
        return results_add_check(results, false, true,
                                 text_format("%lld wrong ghosts %s; the first is %s",
                                             (long long)ghosts->wrong, when, ghosts->first_wrong));
    return results_add_check(
        results, true, true,
        text_format("all %lld ghosts equal their owners %s", (long long)ghosts->checked, when));
}

typedef struct {
    double error, tolerance;
} Miss;

static Miss modes_everywhere(Solver *solver) {
    const Problem *problem = &solver->kernels->problem;
    const int steps = engine_info(solver->engine)->options.settings.fuse;
    Formula exact = initial_formula(problem, INITIAL_MODES, solver->plan->box, 0);
    const double tolerance = initial_modes_advance(&exact, problem, steps);
    const double error =
        field_stats(solver, field_of_modes_advanced(solver, steps), &exact).difference;
    initial_formula_free(&exact);
    return (Miss){error, tolerance};
}

// From the definition of `layers`, and not from the code that lays them.
static double layer_speed(int64_t z, int64_t nz) {
    const int64_t slab = 4 * z / nz;
    return 1500 + 1000 * (double)slab;
}

// In one step from rest, a cell moves as if every cell had its speed.
static Miss modes_at_probes(Solver *solver) {
    const Problem *problem = &solver->kernels->problem;
    const int64_t nz = problem->domain.grid[AXIS_Z];
    Miss miss = {0};
    field_of_modes_advanced(solver, 1);
    engine_drain(solver->engine);
    for (int probe = 0; probe < PROBES; probe++) {
        const Box cell = speed_probe(solver, probe);
        Problem uniform = *problem;
        uniform.parameter *= problem->speed == SPEED_FILE
                                 ? solver->probed_speed[probe]
                                 : layer_speed(cell.low[AXIS_Z], nz) / layer_speed(nz - 1, nz);
        Formula exact = initial_formula(&uniform, INITIAL_MODES, cell, 0);
        miss.tolerance = fmax(miss.tolerance, initial_modes_advance(&exact, &uniform, 1));
        const double error = fabs(field_cell(solver, cell) -
                                  formula_value(&exact, (const int64_t[]){1, 1, 1}, 0, 0, 0));
        miss.error = fmax(miss.error, isnan(error) ? INFINITY : error);
        initial_formula_free(&exact);
    }
    return (Miss){comm_max(solver->comm, miss.error), comm_max(solver->comm, miss.tolerance)};
}

// A total, an energy or a residual holds just as well with the wrong stencil or the wrong speeds.
static bool check_operator(Solver *solver, Results *results) {
    const Problem *problem = &solver->kernels->problem;
    if (!EQUATIONS[problem->scheme.equation].mode)
        return true;
    const Miss miss =
        problem->speed == SPEED_UNIFORM ? modes_everywhere(solver) : modes_at_probes(solver);
    const bool passed = miss.error <= miss.tolerance;
    solver->trial_checks++;
    return results_add_check(results, passed, true,
                             text_format("the operator on three modes: largest error %.1e, %s %.1e",
                                         miss.error, passed ? "within" : "above the tolerance of",
                                         miss.tolerance));
}

bool verify_exchange(Solver *solver, Results *results, Permit *permit) {
    // One exchange into each of the two receive buffers, then a whole batch, which reuses them and
    // replays the graph if there is one.
    const EngineInfo *info = engine_info(solver->engine);
    const int64_t runs[] = {info->options.settings.fuse, info->options.settings.fuse,
                            info->batch_steps};
    GhostCheck ghosts = {0};
    int64_t steps = 0;
    results->check_count = 0;
    solver->trial_checks = 1;
    results->summary.verification = VERIFICATION_SKIPPED;
    if (!permit_allows(permit))
        return results_add_check(results, true, false,
                                 text_format("there was no time for trial steps"));
    field_load_trial(solver);
    for (size_t run = 0; run < COUNT_OF(runs) && !ghosts.wrong; run++) {
        if (run && !permit_allows(permit))
            break;
        engine_advance(solver->engine, runs[run]);
        steps += runs[run];
        ghosts = engine_check_ghosts(solver->engine);
    }
    const Phrase when =
        text_format("in %lld trial step%s on random data", (long long)steps, steps == 1 ? "" : "s");
    return add_ghost_check(results, &ghosts, when.text) &&
           (!permit_allows(permit) || check_operator(solver, results));
}

static bool check_maximum(Solver *solver, Results *results) {
    const Maximum *maximum = &solver->maximum;
    if (isnan(maximum->latest) || maximum->step % maximum->epilogue.period)
        return true;
    const bool same = maximum->latest == field_stats_all(solver).difference;
    return results_add_check(results, same, true,
                             text_format("the last reduction %s the field's largest magnitude",
                                         same ? "gave" : "did not give"));
}

bool verify_field(Solver *solver, Results *results) {
    // Keep verify_exchange()'s checks, and drop those of an earlier snapshot.
    results->check_count = solver->trial_checks;
    const GhostCheck ghosts = engine_check_ghosts(solver->engine);
    const Phrase when = text_format("at step %lld", (long long)results->summary.step);
    bool right = add_ghost_check(results, &ghosts, when.text);
    if (right && solver->cg.ghosts.wrong)
        right = add_ghost_check(results, &solver->cg.ghosts, "of the solver's residual");
    right &= verify_answer(solver, results);
    return check_maximum(solver, results) && right;
}
