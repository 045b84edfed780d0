// The kind whose update, times a weight from `speed`, is u's second difference in time.
#include "physics/initial.h"
#include "solve/explicit.h"
#include "solve/speed.h"

// From rest.
static bool start(Solver *solver, const Config *config, Error *error) {
    (void)error;
    level_copy(&solver->level, VECTOR_OLD, VECTOR_NEW);
    explicit_start(solver, config, PASS_ENERGY);
    return true;
}

// From the definition of `layers`, and not from the code that lays them.
static double layer_speed(int64_t z, int64_t nz) {
    const int64_t slab = 4 * z / nz;
    return 1500 + 1000 * (double)slab;
}

// In one step from rest, a cell moves as if every cell had its speed.
static Miss try_operator(Solver *solver) {
    const Problem *problem = &solver->level.kernels->problem;
    const int64_t nz = problem->domain.grid[AXIS_Z];
    if (problem->speed == SPEED_UNIFORM)
        return explicit_try_operator(solver);
    Miss miss = {0};
    field_fill(solver, INITIAL_MODES);
    start(solver, NULL, NULL);
    level_apply(&solver->level, engine_mode(solver->engine));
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

// A wave's energy over its mass is the share of itself by which a step changes it.
static double wave_share(const Solver *solver, double errors) {
    const double epsilon = precision_epsilon(solver->level.kernels->problem.precision),
                 *sum = solver->first_sums.sum;
    return fmin(1, share_by_chance(errors) + share_in_step(epsilon, sum[0] / sum[1]));
}

// At worst, each step's rounding moves the energy's root by a few epsilons of the root of the mass.
// Near the stability limit, a wave can be large and fast, and yet have little energy.
static bool check_energy(Solver *solver, Results *results) {
    const Problem *problem = &solver->level.kernels->problem;
    const Equation *equation = &EQUATIONS[problem->scheme.equation];
    const Reduced first = solver->first_sums, now = level_sums(&solver->level, PASS_ENERGY);
    const double steps = (double)results->summary.step,
                 epsilon = precision_epsilon(problem->precision);
    const double limit = equation->limit ? equation->limit(problem->scheme.stencil) : INFINITY;
    const double margin = fmax(1 - pow(problem->parameter / limit, 2), 16 * epsilon);
    const double misread = 64 * DBL_EPSILON, energy = fabs(first.sum[0]) + misread * first.sum[1];
    const double mass = first.sum[1] + energy / (4 * margin); // the most that it can reach
    const double moved =
        2 * epsilon * steps * sqrt(mass) * wave_share(solver, steps * solver->distinct_values);
    const double tolerance = 2 * misread * mass + moved * (2 * sqrt(energy / margin) + moved) +
                             16 * epsilon * epsilon * steps * mass; // errors have energy themselves
    if (!explicit_is_measurable(solver, tolerance))
        return check_answer(results, "energy", (Miss){0}, 0, 1);
    if (now.sum[1] > 4 * mass)
        return fail_for_growth(results, "the field's norm", sqrt(first.sum[1]), sqrt(now.sum[1]));
    return check_answer(results, "energy: changed by a share of",
                        (Miss){fabs(now.sum[0] - first.sum[0]), tolerance}, first.sum[0], energy);
}

static bool check(Solver *solver, Results *results) {
    const double share = wave_share(solver, (double)results->summary.step);
    bool right = explicit_check_field(solver, results, share, INFINITY);
    right &= check_energy(solver, results);
    return explicit_check_maximum(solver, results) && right;
}

const Kind SECOND_ORDER_KIND = {.weight_bytes = speed_bytes,
                                .load_weights = speed_load,
                                .place = explicit_place,
                                .start = start,
                                .resume = explicit_resume,
                                .advance = explicit_advance,
                                .try_operator = try_operator,
                                .check = check};
