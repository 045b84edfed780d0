// What is known of each equation's answer, and how far rounding may take a run from it.
#include "physics/initial.h"
#include "solve/verify.h"

#include <math.h>
#include <string.h>

// A check counts only while what it looks at is well above the tolerance; else zeros would pass.
static const double SIGNAL_OVER_TOLERANCE = 10;

// Of the largest magnitude. A stable step overshoots, but only by a small factor.
static const double MOST_GROWTH = 100;

static const Equation *equation_of(const Solver *solver) {
    return &EQUATIONS[solver->kernels->problem.scheme.equation];
}

static double epsilon_of(const Solver *solver) {
    return precision_epsilon(solver->kernels->problem.precision);
}

static double values_of(const Solver *solver) {
    return (double)box_cells(box_of_size(solver->kernels->problem.domain.grid)) *
           solver->plan->layout->variables;
}

// Rounding errors are mostly independent, and then their sum grows as the root of their number. So
// a healthy run shows a small share of the worst case. This is that share, with a wide margin.
static double share_by_chance(double errors) {
    return fmin(1, 2 / sqrt(errors));
}

// But where a step changes values by only a few epsilons of themselves, their errors lean one way.
static double share_in_step(const Solver *solver, double relative_change) {
    return fmin(0.125, epsilon_of(solver) / fmax(relative_change, 0));
}

// Cells of equal value round alike, and small ones hardly count. So a pattern that repeats, or a
// point source, has only a few independent errors. Double precision can afford to assume one.
static double count_distinct(Solver *solver) {
    enum { SKETCHES = 4 };
    if (solver->kernels->problem.precision == PRECISION_DOUBLE)
        return 1;
    const double squares = reduction_of(solver->reduction, PASS_MOMENTS).sum[1];
    double alike = 0; // the chance that two cells, drawn by their squares, have one magnitude
    for (int seed = 0; seed < SKETCHES; seed++) {
        const Reduced sketch =
            reduction_run(solver->reduction, engine_mode(solver->engine), PASS_SKETCH, seed);
        for (int n = 0; n < MAX_SUMS; n++)
            alike += 3 * pow(sketch.sum[n] / squares, 2) / (MAX_SUMS * SKETCHES);
    }
    return fmin(values_of(solver), 1 / alike);
}

void verify_note_start(Solver *solver) {
    if (solver->stepping == ITERATIVE)
        return;
    solver->first_sums = reduction_of(
        solver->reduction, solver->stepping == SECOND_ORDER ? PASS_ENERGY : PASS_MOMENTS);
    solver->distinct_values = fmax(1, count_distinct(solver));
}

// Where values or their squares underflow, rounding is no longer in proportion to them.
static bool is_measurable(const Solver *solver, double tolerance) {
    const double least = solver->kernels->problem.precision == PRECISION_DOUBLE ? 1e-100 : 1e-25;
    return tolerance < INFINITY && solver->first_largest >= least;
}

// "WHAT ERROR, within TOLERANCE", both over `unit`.
static bool add_answer_check(Results *results, const char *what, double error, double tolerance,
                             double signal, double unit) {
    const bool passed = error <= tolerance;
    if (passed && !(signal > SIGNAL_OVER_TOLERANCE * tolerance))
        return results_add_check(results, true, false,
                                 text_format("%.*s: by now it is lost in what rounding may add",
                                             (int)strcspn(what, ":"), what));
    results->summary.answer_checked = true;
    return results_add_check(results, passed, true,
                             text_format("%s %.1e, %s %.1e", what, error / unit,
                                         passed ? "within" : "above the tolerance of",
                                         tolerance / unit));
}

// A wave's energy over its mass is the share of itself by which a step changes it.
static double wave_share(const Solver *solver, double errors) {
    const Reduced *first = &solver->first_sums;
    return fmin(1, share_by_chance(errors) + share_in_step(solver, first->sum[0] / first->sum[1]));
}

// Diffusion damps its errors, so there the worst case is close enough.
static bool check_closed_form(Solver *solver, Results *results) {
    const Problem *problem = &solver->kernels->problem;
    Summary *summary = &results->summary;
    const double share =
        solver->stepping == SECOND_ORDER ? wave_share(solver, (double)summary->step) : 1;
    double worst = -1, signal = 0; // over each variable's tolerance
    for (int variable = 0; variable < solver->plan->layout->variables; variable++) {
        Formula exact = initial_formula(problem, INITIAL_MODES, solver->plan->box, variable);
        const double tolerance = share * initial_modes_advance(&exact, problem, summary->step);
        const double error =
            field_stats(solver, engine_array(solver->engine, 0, 0), &exact).difference;
        if (error / tolerance > worst) {
            worst = error / tolerance;
            summary->closed_form_error = error;
            summary->closed_form_tolerance = tolerance;
        }
        signal = fmax(signal, initial_largest_term(&exact, solver->plan->box) / tolerance);
        initial_formula_free(&exact);
    }
    const double tolerance = summary->closed_form_tolerance;
    return add_answer_check(results, "closed form: largest error", summary->closed_form_error,
                            tolerance, comm_max(solver->comm, signal) * tolerance, 1);
}

static bool add_growth(Results *results, const char *what, double first, double now) {
    return results_add_check(
        results, false, true,
        text_format("%s has grown from %.1e to %.1e, so the step is unstable, or "
                    "rounding has swamped it",
                    what, first, now));
}

// An unfilled ghost spreads NaN to owners and ghosts alike, which the ghost check would not notice.
// A first-order equation with no known limit may also have been unstable.
static bool check_bounded(Solver *solver, Results *results) {
    const double largest = field_stats_all(solver).difference;
    if (!isfinite(largest))
        return results_add_check(results, false, true,
                                 text_format("the field holds NaN or infinity"));
    if (solver->stepping == FIRST_ORDER && largest > MOST_GROWTH * solver->first_largest)
        return add_growth(results, "the field", solver->first_largest, largest);
    return results_add_check(results, true, true, text_format("every value is finite"));
}

static bool conserves_total(const Solver *solver) {
    bool conserves = equation_of(solver)->conserves;
    for (int axis = 0; axis < AXES; axis++)
        conserves &= solver->kernels->problem.domain.boundary[axis] != BOUNDARY_DIRICHLET;
    return conserves;
}

// At worst, each step's rounding moves the total by a few epsilons of the sum of the magnitudes.
static bool check_total(Solver *solver, Results *results) {
    const Reduced first = solver->first_sums, now = reduction_of(solver->reduction, PASS_MOMENTS);
    const double values = values_of(solver), steps = (double)results->summary.step;
    const double squares = fmin(now.sum[1], first.sum[1]), size = sqrt(values * first.sum[1]);
    // The field changes as fast as its norm has fallen, but only its departure from the mean does.
    const double uneven = sqrt(fmax(0, 1 - pow(now.sum[0], 2) / values / squares));
    const double change = uneven * log(first.sum[1] / squares) / 2 / steps;
    const double adds_up = size * share_by_chance(steps * solver->distinct_values) +
                           sqrt(values * squares) * share_in_step(solver, change);
    const double tolerance =
        4 * epsilon_of(solver) * steps * adds_up + 4 * DBL_EPSILON * values * first.largest;
    const bool measurable = is_measurable(solver, tolerance);
    return add_answer_check(results, "total: moved by",
                            measurable ? fabs(now.sum[0] - first.sum[0]) : 0,
                            measurable ? tolerance : 0,
                            measurable ? fmax(fabs(first.sum[0]), sqrt(first.sum[1])) : 0, 1);
}

// At worst, each step's rounding moves the energy's root by a few epsilons of the root of the mass.
// Near the stability limit, a wave can be large and fast, and yet have little energy.
static bool check_energy(Solver *solver, Results *results) {
    const Problem *problem = &solver->kernels->problem;
    const Equation *equation = equation_of(solver);
    const Reduced first = solver->first_sums, now = reduction_of(solver->reduction, PASS_ENERGY);
    const double steps = (double)results->summary.step, epsilon = epsilon_of(solver);
    const double limit = equation->limit ? equation->limit(problem->scheme.stencil) : INFINITY;
    const double margin = fmax(1 - pow(problem->parameter / limit, 2), 16 * epsilon);
    const double misread = 64 * DBL_EPSILON, energy = fabs(first.sum[0]) + misread * first.sum[1];
    const double mass = first.sum[1] + energy / (4 * margin); // the most that it can reach
    const double moved =
        2 * epsilon * steps * sqrt(mass) * wave_share(solver, steps * solver->distinct_values);
    const double tolerance = 2 * misread * mass + moved * (2 * sqrt(energy / margin) + moved) +
                             16 * epsilon * epsilon * steps * mass; // errors have energy themselves
    if (!is_measurable(solver, tolerance))
        return add_answer_check(results, "energy", 0, 0, 0, 1);
    if (now.sum[1] > 4 * mass)
        return add_growth(results, "the field's norm", sqrt(first.sum[1]), sqrt(now.sum[1]));
    return add_answer_check(results, "energy: changed by a share of",
                            fabs(now.sum[0] - first.sum[0]), tolerance, first.sum[0], energy);
}

// A residual that meets the tolerance has been looked at, whatever the solver's own was.
static bool check_residual(const Solver *solver, Results *results) {
    const Drift drift = solver->cg.worst;
    results->summary.answer_checked = results->summary.converged == ANSWER_YES;
    return add_answer_check(results, "true residual: off the solver's own by", drift.gap,
                            drift.allowed, 1, 1);
}

bool verify_answer(Solver *solver, Results *results) {
    const Problem *problem = &solver->kernels->problem;
    const bool closed_form = problem->initial == INITIAL_MODES && problem->speed == SPEED_UNIFORM &&
                             solver->stepping != ITERATIVE && equation_of(solver)->mode;
    results->summary.answer_checked = false;
    const bool right =
        closed_form ? check_closed_form(solver, results) : check_bounded(solver, results);
    return (solver->stepping == ITERATIVE ? check_residual(solver, results)
            : solver->stepping == SECOND_ORDER
                ? check_energy(solver, results)
                : !conserves_total(solver) || check_total(solver, results)) &&
           right;
}
