#include "solve/field.h"

#include "physics/initial.h"

FieldStats field_stats(Solver *solver, int vector, const Formula *formula) {
    FieldStats stats = level_visit(&solver->level, vector, formula, false);
    stats.checksum = (uint64_t)comm_sum_count(solver->comm, (int64_t)stats.checksum);
    stats.difference = comm_max(solver->comm, stats.difference);
    return stats;
}

static FieldStats stats_of_fields(Solver *solver, int first, int end) {
    FieldStats all = {0};
    for (int field = first; field < end; field++) {
        Formula zero = initial_formula(&solver->level.kernels->problem, INITIAL_FILE,
                                       solver->level.plan->box, field % solver->config->variables);
        const FieldStats one = field_stats(solver, solver->kind->vector_of(solver, field), &zero);
        all.checksum += one.checksum;
        all.difference = fmax(all.difference, one.difference);
        initial_formula_free(&zero);
    }
    return all;
}

FieldStats field_stats_all(Solver *solver) {
    return stats_of_fields(solver, 0, solver->config->variables);
}

static void transfer(const FieldAccess *access, Way way, int field, Box box, void *values) {
    const Solver *solver = access->context;
    void *vector = level_vector(&solver->level, solver->kind->vector_of(solver, field));
    for (int axis = 0; axis < AXES; axis++) {
        box.low[axis] -= access->owned.low[axis];
        box.high[axis] -= access->owned.low[axis];
    }
    engine_transfer(solver->engine, &vector, way, STORE_MAIN, field % solver->config->variables,
                    box, values);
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

static uint64_t state_checksum(Solver *solver, const SavedState *state) {
    const int end = config_stored_fields(solver->config) + saved_extra_fields(state);
    return stats_of_fields(solver, solver->config->variables, end).checksum +
           (solver->kind->save ? saved_numbers_checksum(state) : 0);
}

static SavedState save_state(const FieldAccess *access) {
    Solver *solver = access->context;
    SavedState state = solver->kind->save ? solver->kind->save(solver) : (SavedState){0};
    state.checksum = state_checksum(solver, &state);
    return state;
}

static bool restore_state(const FieldAccess *access, const SavedState *state) {
    Solver *solver = access->context;
    if (state_checksum(solver, state) != state->checksum)
        return false;
    if (solver->kind->restore)
        solver->kind->restore(solver, state);
    return true;
}

FieldAccess field_access(Solver *solver) {
    return (FieldAccess){solver,     solver->comm, solver->level.plan->box,
                         read_box,   write_box,    checksum_of,
                         save_state, restore_state};
}

double field_cell(Solver *solver, Box cell) {
    const FieldAccess field = field_access(solver);
    union {
        double wide;
        float single;
    } value;
    read_box(&field, 0, cell, &value);
    return solver->config->precision == PRECISION_DOUBLE ? value.wide : value.single;
}

void field_complete(Solver *solver) {
    // A rank that loads slowly must not make its neighbours reach `peer_timeout`.
    engine_barrier(solver->engine);
    engine_fill_ghosts(solver->engine, NULL);
}

void field_fill(Solver *solver, Initial initial) {
    Level *level = &solver->level;
    engine_reset_levels(level->engine);
    level_set_bytes(level, VECTOR_NEW, 0xFF);
    level_set_bytes(level, VECTOR_OLD, 0xFF);
    for (int variable = 0; initial != INITIAL_FILE && variable < solver->config->variables;
         variable++) {
        Formula formula =
            initial_formula(&level->kernels->problem, initial, level->plan->box, variable);
        level_visit(level, solver->kind->vector_of(solver, 0), &formula, true);
        initial_formula_free(&formula);
    }
}

Miss field_against_modes(Solver *solver, int vector, int64_t steps) {
    const Problem *problem = &solver->level.kernels->problem;
    Formula exact = initial_formula(problem, INITIAL_MODES, solver->level.plan->box, 0);
    const double tolerance = initial_modes_advance(&exact, problem, steps);
    const double error = field_stats(solver, vector, &exact).difference;
    initial_formula_free(&exact);
    return (Miss){error, tolerance};
}
