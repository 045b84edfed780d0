// Puts values into the solver's fields and takes them out.
#include "io/input.h"
#include "physics/initial.h"
#include "solve/solver.h"

// Where one of config_stored_fields() is.
typedef struct {
    void *array;
    int variable;
} Place;

static Place place_of(const Solver *solver, int field) {
    const int variables = solver->plan->layout->variables;
    if (solver->stepping != ITERATIVE)
        return (Place){engine_array(solver->engine, 0, field / variables), field % variables};
    if (field == VECTOR_U || field == solver->stored_fields) { // the answer, and the other u
        const bool kept = (field == VECTOR_U) == (solver->cg.state.kept_answers > 0);
        return (Place){solver->vector[kept ? VECTOR_KEPT : VECTOR_U], 0};
    }
    return (Place){field == VECTOR_NEW ? engine_array(solver->engine, 0, 0) : solver->vector[field],
                   0};
}

FieldStats field_stats(Solver *solver, const void *array, const Formula *formula) {
    engine_drain(solver->engine);
    FieldStats stats =
        solver->kernels->stats(solver->kernels, solver->plan->layout, array, formula);
    stats.checksum = (uint64_t)comm_sum_count(solver->comm, (int64_t)stats.checksum);
    stats.difference = comm_max(solver->comm, stats.difference);
    return stats;
}

static FieldStats stats_of_fields(Solver *solver, int first, int end) {
    FieldStats all = {0};
    for (int field = first; field < end; field++) {
        const Place place = place_of(solver, field);
        Formula zero = initial_formula(&solver->kernels->problem, INITIAL_FILE, solver->plan->box,
                                       place.variable);
        const FieldStats one = field_stats(solver, place.array, &zero);
        all.checksum += one.checksum;
        all.difference = fmax(all.difference, one.difference);
        initial_formula_free(&zero);
    }
    return all;
}

FieldStats field_stats_all(Solver *solver) {
    return stats_of_fields(solver, 0, solver->plan->layout->variables);
}

static void transfer(const FieldAccess *access, Way way, int field, Box box, void *values) {
    const Solver *solver = access->context;
    const Place place = place_of(solver, field);
    for (int axis = 0; axis < AXES; axis++) {
        box.low[axis] -= access->owned.low[axis];
        box.high[axis] -= access->owned.low[axis];
    }
    engine_transfer_of(solver->engine, place.array, way, place.variable, box, values);
}

static void read_box(const FieldAccess *access, int field, Box box, void *values) {
    transfer(access, TO_HOST, field, box, values);
}

static void write_box(const FieldAccess *access, int field, Box box, const void *values) {
    transfer(access, TO_DEVICE, field, box, (void *)values);
}

static uint64_t checksum_of(const FieldAccess *access) {
    return field_stats_all(access->context).checksum;
}

static uint64_t state_checksum(Solver *solver, const CgState *cg) {
    const int variables = solver->plan->layout->variables;
    if (solver->stored_fields == variables)
        return 0;
    return stats_of_fields(solver, variables, solver->stored_fields + (cg->kept > 0)).checksum +
           (solver->stepping == ITERATIVE ? cg_numbers_checksum(cg) : 0);
}

static SavedState save_state(const FieldAccess *access) {
    Solver *solver = access->context;
    if (solver->stepping == ITERATIVE)
        cg_settle(&solver->cg);
    return (SavedState){state_checksum(solver, &solver->cg.state), solver->cg.state};
}

static bool restore_state(const FieldAccess *access, const SavedState *state) {
    Solver *solver = access->context;
    if (state_checksum(solver, &state->cg) != state->checksum)
        return false;
    cg_restore(&solver->cg, &state->cg);
    return true;
}

FieldAccess field_access(Solver *solver) {
    return (FieldAccess){solver,    solver->comm, solver->plan->box, read_box,
                         write_box, checksum_of,  save_state,        restore_state};
}

double field_cell(Solver *solver, Box cell) {
    const FieldAccess field = field_access(solver);
    union {
        double wide;
        float single;
    } value;
    read_box(&field, 0, cell, &value);
    return solver->kernels->problem.precision == PRECISION_DOUBLE ? value.wide : value.single;
}

// Sets both time levels to NaN, so that a cell that is read before it is written cannot go unseen.
static void poison(Solver *solver) {
    engine_drain(solver->engine);
    for (int level = 0; level < 2; level++)
        solver->device->set_bytes(solver->device, solver->field[level], 0xFF,
                                  layout_bytes(solver->plan->layout));
}

void field_complete(Solver *solver) {
    // A rank that loads slowly must not make its neighbours reach `peer_timeout`.
    engine_barrier(solver->engine);
    engine_fill_ghosts(solver->engine);
}

static void fill(Solver *solver, Initial initial) {
    ProblemKernels *kernels = solver->kernels;
    for (int variable = 0; variable < solver->plan->layout->variables; variable++) {
        Formula formula = initial_formula(&kernels->problem, initial, solver->plan->box, variable);
        kernels->fill(kernels, solver->plan->layout, place_of(solver, 0).array, &formula);
        initial_formula_free(&formula);
    }
}

// u holds `initial`. A second-order equation starts at rest, and an iterative one takes it as f.
static void start(Solver *solver, bool for_real) {
    Device *device = solver->device;
    void *latest = engine_array(solver->engine, 0, 0);
    const size_t bytes = layout_bytes(solver->plan->layout);
    if (solver->stepping == SECOND_ORDER)
        device->copy(device, LANE_BULK, engine_array(solver->engine, 0, 1), latest, bytes);
    if (solver->stepping == ITERATIVE)
        device->copy(device, LANE_BULK, latest, solver->vector[VECTOR_U], bytes);
    field_complete(solver);
    if (solver->stepping == ITERATIVE)
        cg_start(&solver->cg, for_real);
    solver->maximum.step = 0;
    solver->maximum.latest = NAN;
}

void field_load_trial(Solver *solver) {
    poison(solver);
    fill(solver, INITIAL_RANDOM);
    start(solver, false);
}

const void *field_of_modes_advanced(Solver *solver, int64_t steps) {
    poison(solver);
    fill(solver, INITIAL_MODES);
    if (solver->stepping == ITERATIVE) {
        engine_barrier(solver->engine);
        cg_multiply_u(&solver->cg);
        return engine_array(solver->engine, 0, 1);
    }
    start(solver, false);
    engine_advance(solver->engine, steps);
    return engine_array(solver->engine, 0, 0);
}

// Dot products square the values, and the solution can be far larger than f.
static bool check_scale(const Config *config, double largest, Error *error) {
    const double most = config->precision == PRECISION_DOUBLE ? 1e100 : 1e20;
    return largest == 0 || (largest <= most && largest >= 1 / most) ||
           config_refuse(config, KEY_INITIAL, error,
                         "its largest magnitude is %.3g, and in this precision the solver needs "
                         "one from %g to %g; use another unit",
                         largest, 1 / most, most);
}

bool field_load_initial(Solver *solver, const Config *config, Error *error) {
    const FieldAccess field = field_access(solver);
    poison(solver);
    if (config->initial != INITIAL_FILE)
        fill(solver, config->initial);
    else if (!initial_file_load(config, &field, error))
        return false;
    solver->first_largest = field_stats_all(solver).difference;
    if (solver->stepping == ITERATIVE && !check_scale(config, solver->first_largest, error))
        return false;
    start(solver, true);
    return true;
}

bool field_restart(Solver *solver, const Config *config, int64_t *step, Error *error) {
    const FieldAccess field = field_access(solver);
    if (!restart_load(config, &field, step, error))
        return false;
    if (!*restart_source())
        return true;
    field_complete(solver);
    if (solver->stepping == ITERATIVE) {
        for (int stored = 0; stored < solver->stored_fields; stored++)
            engine_fill_ghosts_of(solver->engine, place_of(solver, stored).array);
        cg_resume(&solver->cg, *step);
    }
    solver->maximum.step = *step;
    return true;
}
