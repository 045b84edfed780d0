#include "app/verify.h"

#include "physics/initial.h"

#include <math.h>

// The check counts only while the exact field is well above the tolerance; else zeros would pass.
static const double SIGNAL_OVER_TOLERANCE = 10;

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

bool verify_exchange(Solver *solver, Results *results, Permit *permit) {
    // One exchange into each of the two receive buffers, then a whole batch, which reuses them and
    // replays the graph if there is one.
    const EngineInfo *info = engine_info(solver->engine);
    const int64_t runs[] = {info->options.settings.fuse, info->options.settings.fuse,
                            info->batch_steps};
    GhostCheck ghosts = {0};
    int64_t steps = 0;
    results->check_count = 0;
    results->summary.verification = VERIFICATION_SKIPPED;
    if (!permit_allows(permit))
        return add_check(results, true, false, text_format("there was no time for trial steps"));
    field_load(solver, INITIAL_RANDOM);
    for (size_t run = 0; run < COUNT_OF(runs) && !ghosts.wrong; run++) {
        if (run && !permit_allows(permit))
            break;
        engine_advance(solver->engine, runs[run]);
        steps += runs[run];
        ghosts = engine_check_ghosts(solver->engine);
    }
    const Phrase when =
        text_format("in %lld trial step%s on random data", (long long)steps, steps == 1 ? "" : "s");
    return add_ghost_check(results, &ghosts, when.text);
}

static bool check_closed_form(Solver *solver, Results *results) {
    Summary *summary = &results->summary;
    double worst = -1;
    bool counts = false;
    for (int variable = 0; variable < solver->plan->variables; variable++) {
        Formula exact =
            initial_formula(&solver->kernels->problem, INITIAL_MODES, solver->plan->box, variable);
        const double tolerance =
            initial_modes_advance(&exact, &solver->kernels->problem, summary->step);
        const double error = field_stats(solver, &exact).difference;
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
static bool check_finite(Solver *solver, Results *results) {
    const bool finite = isfinite(field_stats_all(solver).difference);
    return add_check(
        results, finite, true,
        text_format("%s", finite ? "every value is finite" : "the field holds NaN or infinity"));
}

bool verify_field(Solver *solver, Results *results) {
    // Keep verify_exchange()'s check, and drop those of an earlier snapshot.
    results->check_count = (int)smaller(results->check_count, 1);
    const GhostCheck ghosts = engine_check_ghosts(solver->engine);
    const Phrase when = text_format("at step %lld", (long long)results->summary.step);
    const bool ghosts_right = add_ghost_check(results, &ghosts, when.text);
    const bool values_right = solver->kernels->problem.initial == INITIAL_MODES
                                  ? check_closed_form(solver, results)
                                  : check_finite(solver, results);
    return ghosts_right && values_right;
}
