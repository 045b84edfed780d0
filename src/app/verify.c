#include "app/verify.h"

#include "physics/initial.h"

#include <math.h>

// The check counts only while the exact field is well above the tolerance; else zeros would pass.
static const double SIGNAL_OVER_TOLERANCE = 10;

// Of the largest magnitude. A stable step overshoots, but only by a small factor.
static const double MOST_GROWTH = 100;

static bool add_check(Results *results, bool passed, bool counted, Phrase text) {
    Check *check = &results->checks[results->check_count++];
    *check = (Check){.passed = passed, .counted = counted};
    snprintf(check->text, sizeof check->text, "%s", text.text);
    if (results->summary.verification != VERIFICATION_FAILED)
        results->summary.verification = passed ? VERIFICATION_PASSED : VERIFICATION_FAILED;
    return passed;
}

static bool add_ghost_check(Results *results, const GhostCheck *ghosts, const char *when) {
    if (ghosts->wrong)
        return add_check(results, false, true,
                         text_format("%lld wrong ghosts %s; the first is %s",
                                     (long long)ghosts->wrong, when, ghosts->first_wrong));
    return add_check(
        results, true, true,
        text_format("all %lld ghosts equal their owners %s", (long long)ghosts->checked, when));
}

// The true residual comes from the same kernel as the solve, so it cannot show a wrong stencil.
static bool check_operator(Solver *solver, Results *results) {
    const Problem *problem = &solver->kernels->problem;
    if (solver->stepping != ITERATIVE || !EQUATIONS[problem->scheme.equation].mode)
        return true;
    Formula exact = initial_formula(problem, INITIAL_MODES, solver->plan->box, 0);
    const double tolerance = initial_modes_advance(&exact, problem, 1);
    const double error = field_stats(solver, field_of_modes_multiplied(solver), &exact).difference;
    initial_formula_free(&exact);
    solver->trial_checks++;
    return add_check(results, error <= tolerance, true,
                     text_format("the operator on three modes: largest error %.1e, %s %.1e", error,
                                 error <= tolerance ? "within" : "above the tolerance of",
                                 tolerance));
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
        return add_check(results, true, false, text_format("there was no time for trial steps"));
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
    return add_ghost_check(results, &ghosts, when.text) && check_operator(solver, results);
}

static bool check_closed_form(Solver *solver, Results *results) {
    Summary *summary = &results->summary;
    double worst = -1;
    bool counts = false;
    for (int variable = 0; variable < solver->plan->layout->variables; variable++) {
        Formula exact =
            initial_formula(&solver->kernels->problem, INITIAL_MODES, solver->plan->box, variable);
        const double tolerance =
            initial_modes_advance(&exact, &solver->kernels->problem, summary->step);
        const double error =
            field_stats(solver, engine_array(solver->engine, 0, 0), &exact).difference;
        if (error / tolerance > worst) {
            worst = error / tolerance;
            summary->closed_form_error = error;
            summary->closed_form_tolerance = tolerance;
        }
        counts |= comm_max(solver->comm, initial_largest_term(&exact, solver->plan->box)) >
                  SIGNAL_OVER_TOLERANCE * tolerance;
        initial_formula_free(&exact);
    }
    if (worst <= 1 && !counts)
        return add_check(
            results, true, false,
            text_format("closed form: by now the field is lost in what rounding may add"));
    return add_check(results, worst <= 1, true,
                     text_format("closed form: largest error %.1e, %s %.1e",
                                 summary->closed_form_error,
                                 worst <= 1 ? "within" : "above the tolerance of",
                                 summary->closed_form_tolerance));
}

// An unfilled ghost spreads NaN to owners and ghosts alike, which the ghost check would not notice.
// A first-order equation with no known limit may also have been unstable.
static bool check_bounded(Solver *solver, Results *results) {
    const double largest = field_stats_all(solver).difference;
    if (!isfinite(largest))
        return add_check(results, false, true, text_format("the field holds NaN or infinity"));
    if (solver->stepping == FIRST_ORDER && largest > MOST_GROWTH * solver->first_largest)
        return add_check(
            results, false, true,
            text_format("the field has grown from %.1e to %.1e, so the step is unstable",
                        solver->first_largest, largest));
    return add_check(results, true, true, text_format("every value is finite"));
}

// Each step's rounding moves the energy's root by a few epsilons of the root of `mass`. Near the
// stability limit, a wave can be large and have little energy.
static bool check_energy(Solver *solver, Results *results) {
    const Problem *problem = &solver->kernels->problem;
    const Equation *equation = &EQUATIONS[problem->scheme.equation];
    const double first = solver->first_energy.sum[0], mass = solver->first_energy.sum[1];
    const double margin =
        equation->limit ? 1 - pow(problem->parameter / equation->limit(problem->scheme.stencil), 2)
                        : 1;
    const double epsilon = precision_epsilon(problem->precision) / margin;
    const double misread = 64 * epsilon * mass,
                 moved = 8 * epsilon * (double)results->summary.step * sqrt(mass);
    const double tolerance = 2 * misread + moved * (2 * sqrt(fabs(first) + misread) + moved);
    const double change = fabs(reduction_of(solver->reduction, PASS_ENERGY).sum[0] - first);
    // Where values or their squares underflow, rounding is no longer in proportion to them.
    const double least = problem->precision == PRECISION_DOUBLE ? 1e-100 : 1e-25;
    if (!(tolerance < INFINITY) || solver->first_largest < least ||
        (change <= tolerance && first <= SIGNAL_OVER_TOLERANCE * tolerance))
        return add_check(results, true, false,
                         text_format("energy: it is lost in what rounding may add"));
    return add_check(results, change <= tolerance, true,
                     text_format("energy: changed by %.1e of itself, %s %.1e", change / first,
                                 change <= tolerance ? "within" : "above the tolerance of",
                                 tolerance / first));
}

static bool check_residual(const Solver *solver, Results *results) {
    const Drift drift = solver->cg.worst;
    const bool passed = drift.gap <= drift.allowed;
    if (passed && SIGNAL_OVER_TOLERANCE * drift.allowed >= 1)
        return add_check(
            results, true, false,
            text_format("true residual: rounding may have taken the solver's own anywhere"));
    return add_check(results, passed, true,
                     text_format("true residual: %.1e from the solver's own, %s %.1e", drift.gap,
                                 passed ? "within" : "above the tolerance of", drift.allowed));
}

static bool check_maximum(Solver *solver, Results *results) {
    const Maximum *maximum = &solver->maximum;
    if (isnan(maximum->latest) || maximum->step % maximum->epilogue.period)
        return true;
    const bool same = maximum->latest == field_stats_all(solver).difference;
    return add_check(results, same, true,
                     text_format("the last reduction %s the field's largest magnitude",
                                 same ? "gave" : "did not give"));
}

bool verify_field(Solver *solver, Results *results) {
    // Keep verify_exchange()'s checks, and drop those of an earlier snapshot.
    results->check_count = solver->trial_checks;
    const GhostCheck ghosts = engine_check_ghosts(solver->engine);
    const Phrase when = text_format("at step %lld", (long long)results->summary.step);
    bool right = add_ghost_check(results, &ghosts, when.text);
    const Problem *problem = &solver->kernels->problem;
    const bool closed_form = problem->initial == INITIAL_MODES && problem->speed == SPEED_UNIFORM &&
                             solver->stepping != ITERATIVE &&
                             EQUATIONS[problem->scheme.equation].mode;
    right &= closed_form ? check_closed_form(solver, results) : check_bounded(solver, results);
    if (solver->stepping == SECOND_ORDER)
        right &= check_energy(solver, results);
    right &= solver->stepping == ITERATIVE ? check_residual(solver, results)
                                           : check_maximum(solver, results);
    return right;
}
