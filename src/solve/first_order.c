// The kind whose update gives the next u.
#include "solve/explicit.h"

// Of the largest magnitude. A stable step overshoots, but only by a small factor.
static const double MOST_GROWTH = 100;

static bool conserves_total(const Config *config) {
    bool conserves = EQUATIONS[config->equation].conserves;
    for (int axis = 0; axis < AXES; axis++)
        conserves &= config->boundary[axis] != BOUNDARY_DIRICHLET;
    return conserves;
}

// At worst, each step's rounding moves the total by a few epsilons of the sum of the magnitudes.
static void check_total(Solver *solver, Results *results) {
    const Reduced first = solver->first_sums, now = level_sums(&solver->level, PASS_MOMENTS);
    const double steps = (double)results->summary.step,
                 values = config_global_values(solver->config);
    const double epsilon = precision_epsilon(solver->config->precision);
    const double squares = fmin(now.sum[1], first.sum[1]), size = sqrt(values * first.sum[1]);
    // The field changes as fast as its norm has fallen, but only its departure from the mean does.
    const double uneven = sqrt(fmax(0, 1 - pow(now.sum[0], 2) / values / squares));
    const double change = uneven * log(first.sum[1] / squares) / 2 / steps;
    const double adds_up = size * share_by_chance(steps * solver->distinct_values) +
                           sqrt(values * squares) * share_in_step(epsilon, change);
    const Miss miss = {fabs(now.sum[0] - first.sum[0]),
                       4 * epsilon * steps * adds_up + 4 * DBL_EPSILON * values * first.largest};
    if (!explicit_is_measurable(solver, miss.tolerance))
        check_answer(results, "total", (Miss){0}, 0, 1);
    else
        check_answer(results, "total: moved by", miss, fmax(fabs(first.sum[0]), sqrt(first.sum[1])),
                     1);
}

// Diffusion damps its errors, so for the closed form the worst case is close enough.
static void check(Solver *solver, Results *results) {
    explicit_check_field(solver, results, 1, MOST_GROWTH * solver->first_largest);
    if (conserves_total(solver->config))
        check_total(solver, results);
    explicit_check_maximum(solver, results);
}

const Kind FIRST_ORDER_KIND = {.vector_of = explicit_vector_of,
                               .start = explicit_start,
                               .resume = explicit_resume,
                               .advance = explicit_advance,
                               .queue = explicit_queue,
                               .try_operator = explicit_try_operator,
                               .check = check,
                               .conserved = PASS_MOMENTS};
