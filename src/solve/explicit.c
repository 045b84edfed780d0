#include "solve/explicit.h"

#include "physics/initial.h"

int explicit_vector_of(const Solver *solver, int field) {
    return field < solver->config->variables ? VECTOR_NEW : VECTOR_OLD;
}

// Cells of equal value round alike, and small ones hardly count. So a pattern that repeats, or a
// point source, has only a few independent errors. Double precision can afford to assume one.
static double count_distinct(Solver *solver) {
    enum { SKETCHES = 4 };
    if (solver->config->precision == PRECISION_DOUBLE)
        return 1;
    const double squares = level_sums(&solver->level, PASS_MOMENTS).sum[1];
    double alike = 0; // the chance that two cells, drawn by their squares, have one magnitude
    for (int seed = 0; seed < SKETCHES; seed++) {
        level_pass(&solver->level, engine_mode(solver->engine), PASS_SKETCH, seed, 0);
        const Reduced sketch = reduction_sums(solver->level.reduction);
        for (int n = 0; n < MAX_SUMS; n++)
            alike += 3 * pow(sketch.sum[n] / squares, 2) / (MAX_SUMS * SKETCHES);
    }
    return fmax(1, fmin(config_global_values(solver->config), 1 / alike));
}

void explicit_start(Solver *solver, bool for_real) {
    field_complete(solver);
    explicit_resume(solver, 0);
    if (for_real && solver->config->verify) {
        solver->first_sums = level_sums(&solver->level, solver->kind->conserved);
        solver->distinct_values = count_distinct(solver);
    }
}

void explicit_resume(Solver *solver, int64_t step) {
    solver->step = step;
    reduction_fetch(solver->level.reduction);
    solver->level.scalars.maximum = NAN;
    reduction_send(solver->level.reduction);
}

// With `reduce_every`, a global maximum follows some exchanges, and the next step waits for it, as
// it does for a CFL condition. The sweeps find it on their way.
void explicit_queue(Stepper *stepper, StepMode mode, int steps) {
    Solver *solver = (Solver *)stepper;
    step_advance(solver->engine, mode, steps);
    if (!mode.adds_sums)
        return;
    reduction_decide(solver->level.reduction, mode, DECIDE_MAXIMUM);
    engine_follow_bulk(solver->engine, mode);
}

int64_t explicit_advance(Stepper *stepper, StepMode mode, int64_t steps) {
    Solver *solver = (Solver *)stepper;
    mode.step = solver->step;
    engine_advance(solver->engine, mode, steps);
    solver->step += steps;
    return steps;
}

Miss explicit_try_operator(Solver *solver) {
    const int steps = solver->config->fuse;
    field_fill(solver, INITIAL_MODES);
    solver->kind->start(solver, false);
    explicit_advance(&solver->stepper, engine_mode(solver->engine), steps);
    return field_against_modes(solver, VECTOR_NEW, steps);
}

static void check_closed_form(Solver *solver, Results *results, double share) {
    const Problem *problem = &solver->level.kernels->problem;
    Summary *summary = &results->summary;
    double worst = -1, signal = 0; // over each variable's tolerance
    for (int variable = 0; variable < solver->config->variables; variable++) {
        Formula exact = initial_formula(problem, INITIAL_MODES, solver->level.plan->box, variable);
        const double tolerance = share * initial_modes_advance(&exact, problem, summary->step);
        const double error = field_stats(solver, VECTOR_NEW, &exact).difference;
        if (error / tolerance > worst) {
            worst = error / tolerance;
            summary->closed_form_error = error;
            summary->closed_form_tolerance = tolerance;
        }
        signal = fmax(signal, initial_largest_term(&exact, solver->level.plan->box) / tolerance);
        initial_formula_free(&exact);
    }
    const double tolerance = summary->closed_form_tolerance;
    check_answer(results, "closed form: largest error",
                 (Miss){summary->closed_form_error, tolerance},
                 comm_max(solver->comm, signal) * tolerance, 1);
}

void explicit_check_field(Solver *solver, Results *results, double share, double most) {
    const Config *config = solver->config;
    if (config->initial == INITIAL_MODES && config->speed == SPEED_UNIFORM &&
        EQUATIONS[config->equation].mode)
        check_closed_form(solver, results, share);
    else
        check_bounded(solver, results, most);
}

void explicit_check_maximum(Solver *solver, Results *results) {
    reduction_fetch(solver->level.reduction);
    const double maximum = solver->level.scalars.maximum;
    if (isnan(maximum) || solver->step % solver->stepper.period)
        return;
    const bool same = maximum == field_stats_all(solver).difference;
    results_add_check(results, same, true,
                      text_format("the last reduction %s the field's largest magnitude",
                                  same ? "gave" : "did not give"));
}

bool explicit_is_measurable(const Solver *solver, double tolerance) {
    const double least = solver->config->precision == PRECISION_DOUBLE ? 1e-100 : 1e-25;
    return tolerance < INFINITY && solver->first_largest >= least;
}
