// Puts values into the solver's field and takes them out.
#include "app/solver.h"
#include "physics/initial.h"

static void transfer(const FieldAccess *access, Way way, int variable, Box box, void *values) {
    for (int axis = 0; axis < AXES; axis++) {
        box.low[axis] -= access->owned.low[axis];
        box.high[axis] -= access->owned.low[axis];
    }
    engine_transfer(((Solver *)access->context)->engine, way, STORE_MAIN, variable, box, values);
}

static void read_box(const FieldAccess *access, int variable, Box box, void *values) {
    transfer(access, TO_HOST, variable, box, values);
}

static void write_box(const FieldAccess *access, int variable, Box box, const void *values) {
    transfer(access, TO_DEVICE, variable, box, (void *)values);
}

static uint64_t checksum_of(const FieldAccess *access) {
    return field_stats_all(access->context).checksum;
}

FieldAccess field_access(Solver *solver) {
    return (FieldAccess){solver, solver->comm, solver->plan->box, read_box, write_box, checksum_of};
}

void field_poison(Solver *solver) {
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

void field_load(Solver *solver, Initial initial) {
    ProblemKernels *kernels = solver->kernels;
    field_poison(solver);
    for (int variable = 0; variable < solver->plan->variables; variable++) {
        Formula formula = initial_formula(&kernels->problem, initial, solver->plan->box, variable);
        kernels->fill(kernels, solver->plan->layout, engine_array(solver->engine, 0, 0), &formula);
        initial_formula_free(&formula);
    }
    field_complete(solver);
}

FieldStats field_stats(Solver *solver, const Formula *formula) {
    engine_drain(solver->engine);
    FieldStats stats = solver->kernels->stats(solver->kernels, solver->plan->layout,
                                              engine_array(solver->engine, 0, 0), formula);
    stats.checksum = (uint64_t)comm_sum_count(solver->comm, (int64_t)stats.checksum);
    stats.difference = comm_max(solver->comm, stats.difference);
    return stats;
}

FieldStats field_stats_all(Solver *solver) {
    FieldStats all = {0};
    for (int variable = 0; variable < solver->plan->variables; variable++) {
        Formula zero =
            initial_formula(&solver->kernels->problem, INITIAL_FILE, solver->plan->box, variable);
        const FieldStats one = field_stats(solver, &zero);
        all.checksum += one.checksum;
        all.difference = fmax(all.difference, one.difference);
        initial_formula_free(&zero);
    }
    return all;
}
