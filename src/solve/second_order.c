// The kind whose update, times a weight from `speed`, is u's second difference in time.
#include "io/input.h"
#include "physics/initial.h"
#include "solve/explicit.h"

#include <stdlib.h>

// One global cell.
static Box speed_probe(const Solver *solver, int number) {
    Box cell = solver->level.plan->box;
    for (int axis = 0; axis < AXES; axis++) {
        cell.low[axis] += (box_size(solver->level.plan->box, axis) - 1) * number / (PROBES - 1);
        cell.high[axis] = cell.low[axis] + 1;
    }
    return cell;
}

// Turns speeds into weights, in place. None rounds to 0, since the energy is divided by it.
static void weigh(const Config *config, void *speeds, int64_t count, double fastest) {
    const bool single = config->precision == PRECISION_SINGLE;
    for (int64_t i = 0; i < count; i++) {
        const double speed = single ? ((float *)speeds)[i] : ((double *)speeds)[i];
        const double courant =
            config->courant * (config->speed == SPEED_UNIFORM ? 1 : speed / fastest);
        const double weight = fmax(stencil_scale(config->stencil, courant * courant), FLT_MIN);
        if (single)
            ((float *)speeds)[i] = (float)weight;
        else
            ((double *)speeds)[i] = weight;
    }
}

static void copy_weights(Solver *solver, const void *from) {
    const Level *level = &solver->level;
    level->device->copy(level->device, LANE_BULK, level->weights, from,
                        level_weight_bytes(solver->config, level->plan->layout));
    engine_drain(solver->engine);
}

// Uniform weights need no exchange, so they get their values at once.
static void lay_weights(Solver *solver) {
    const Layout *layout = solver->level.plan->layout;
    const bool uniform = solver->config->speed == SPEED_UNIFORM;
    const View view = uniform ? (View){.origin = ROW_MARGIN} : layout->store[STORE_MAIN].view;
    solver->level.kernels->weights =
        (Weights){(char *)solver->level.weights + view.origin * layout->value_bytes,
                  view.stride[AXIS_Y], view.stride[AXIS_Z]};
    if (!uniform)
        return;
    const size_t bytes = level_weight_bytes(solver->config, layout);
    void *row = allocate(bytes, 1);
    weigh(solver->config, row, (int64_t)bytes / layout->value_bytes, 1);
    copy_weights(solver, row);
    free(row);
}

// The field's first variable holds the speeds. They pass through it to get their ghosts.
static void weigh_field(Solver *solver, const FieldAccess *field) {
    const Layout *layout = solver->level.plan->layout;
    const double fastest = field_stats_all(solver).difference;
    for (int probe = 0; probe < PROBES; probe++)
        solver->probed_speed[probe] = field_cell(solver, speed_probe(solver, probe)) / fastest;
    const int64_t most = smaller(STAGING_BYTES / layout->value_bytes, box_cells(field->owned));
    void *values = allocate((size_t)most, (size_t)layout->value_bytes);
    for (int64_t i = 0; i < box_chunk_count(field->owned, most); i++) {
        const Box chunk = box_chunk(field->owned, most, i);
        field->read(field, 0, chunk, values);
        weigh(solver->config, values, box_cells(chunk), fastest);
        field->write(field, 0, chunk, values);
    }
    free(values);
    field_complete(solver);
    copy_weights(solver, level_vector(&solver->level, VECTOR_NEW));
}

static bool load_weights(Solver *solver, Error *error) {
    const Config *config = solver->config;
    if (config->speed == SPEED_UNIFORM)
        return true;
    const FieldAccess field = field_access(solver);
    if (config->speed == SPEED_FILE) {
        if (!speed_file_load(config, &field, error))
            return false;
    } else {
        Formula layers = initial_layers(&solver->level.kernels->problem, field.owned);
        for (; layers.variable < config->variables; layers.variable++)
            level_visit(&solver->level, VECTOR_NEW, &layers, true);
        initial_formula_free(&layers);
    }
    weigh_field(solver, &field);
    return true;
}

// From rest.
static void start(Solver *solver, bool for_real) {
    level_copy(&solver->level, VECTOR_OLD, VECTOR_NEW);
    explicit_start(solver, for_real);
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
    if (solver->config->speed == SPEED_UNIFORM)
        return explicit_try_operator(solver);
    Miss miss = {0};
    field_fill(solver, INITIAL_MODES);
    start(solver, false);
    level_apply(&solver->level, engine_mode(solver->engine));
    for (int probe = 0; probe < PROBES; probe++) {
        const Box cell = speed_probe(solver, probe);
        Problem uniform = *problem;
        uniform.parameter *= solver->config->speed == SPEED_FILE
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
    const double epsilon = precision_epsilon(solver->config->precision),
                 *sum = solver->first_sums.sum;
    return fmin(1, share_by_chance(errors) + share_in_step(epsilon, sum[0] / sum[1]));
}

// At worst, each step's rounding moves the energy's root by a few epsilons of the root of the mass.
// Near the stability limit, a wave can be large and fast, and yet have little energy.
static void check_energy(Solver *solver, Results *results) {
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
        check_answer(results, "energy", (Miss){0}, 0, 1);
    else if (now.sum[1] > 4 * mass)
        fail_for_growth(results, "the field's norm", sqrt(first.sum[1]), sqrt(now.sum[1]));
    else
        check_answer(results, "energy: changed by a share of",
                     (Miss){fabs(now.sum[0] - first.sum[0]), tolerance}, first.sum[0], energy);
}

static void check(Solver *solver, Results *results) {
    const double share = wave_share(solver, (double)results->summary.step);
    explicit_check_field(solver, results, share, INFINITY);
    check_energy(solver, results);
    explicit_check_maximum(solver, results);
}

// A step overwrites the one before, so it cannot be repeated in place.
static int vectors(const Config *config) {
    return (config->work > 1) << VECTOR_SPARE;
}

const Kind SECOND_ORDER_KIND = {.vectors = vectors,
                                .lay_weights = lay_weights,
                                .load_weights = load_weights,
                                .vector_of = explicit_vector_of,
                                .start = start,
                                .resume = explicit_resume,
                                .advance = explicit_advance,
                                .queue = explicit_queue,
                                .try_operator = try_operator,
                                .check = check,
                                .conserved = PASS_ENERGY};
