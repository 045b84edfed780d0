#include "app/field.h"

#include "app/job.h"
#include "halo/step.h"
#include "physics/initial.h"

#include <math.h>

// Moves a box between one store and host memory, through the staging buffer.
static void transfer(Solver *solver, int store, int variable, Box box, char *host, bool upload) {
    Backend *backend = solver->backend;
    const size_t value_bytes = solver->plan->value_bytes;
    const int64_t most_cells = (int64_t)(solver->staging_bytes / value_bytes);
    void *buffers[BUFFERS] = {
        [BUFFER_NEW] = solver->field[solver->current], [BUFFER_MESSAGE] = solver->staging};
    View field = solver->plan->layout.store[store].view;
    field.origin += variable * field.variable_stride;

    solver_drain(solver);
    for (int64_t i = 0; i < box_chunk_count(box, most_cells); i++) {
        const Box chunk = box_chunk(box, most_cells, i);
        const size_t bytes = (size_t)box_cells(chunk) * value_bytes;
        const View staged = view_packed(chunk, false);
        Piece piece = upload ? piece_between(chunk, BUFFER_MESSAGE, staged, BUFFER_NEW, field)
                             : piece_between(chunk, BUFFER_NEW, field, BUFFER_MESSAGE, staged);
        piece.one_variable = true;
        if (upload)
            backend->copy(backend, LANE_BULK, solver->staging, host, bytes);
        backend->move(backend, LANE_BULK, &piece, 1, buffers);
        if (!upload)
            backend->copy(backend, LANE_BULK, host, solver->staging, bytes);
        host += bytes;
    }
    solver_drain(solver);
}

void field_download(Solver *solver, int store, int variable, Box box, void *values) {
    transfer(solver, store, variable, box, values, false);
}

static Box to_local(const FieldAccess *access, Box box) {
    for (int axis = 0; axis < AXES; axis++) {
        box.low[axis] -= access->owned.low[axis];
        box.high[axis] -= access->owned.low[axis];
    }
    return box;
}

static void read_box(const FieldAccess *access, int variable, Box box, void *values) {
    transfer(access->context, STORE_MAIN, variable, to_local(access, box), values, false);
}

static void write_box(const FieldAccess *access, int variable, Box box, const void *values) {
    transfer(access->context, STORE_MAIN, variable, to_local(access, box), (char *)values, true);
}

static uint64_t checksum_of(const FieldAccess *access) {
    return field_checksum(access->context);
}

FieldAccess field_access(Solver *solver) {
    return (FieldAccess){solver, solver->plan->box, read_box, write_box, checksum_of};
}

void field_poison(Solver *solver) {
    const size_t bytes = (size_t)solver->plan->layout.elements * solver->plan->value_bytes;
    solver_drain(solver);
    solver->backend->poison(solver->backend, solver->field[0], bytes);
    solver->backend->poison(solver->backend, solver->field[1], bytes);
}

void field_complete(Solver *solver) {
    solver_start_together(solver); // loading may take longer than a neighbour's device will wait
    step_fill_ghosts(solver);
}

void field_load(Solver *solver, Initial initial) {
    field_poison(solver);
    for (int variable = 0; variable < solver->config->variables; variable++) {
        Formula formula = initial_formula(solver->config, initial, solver->plan->box, variable);
        solver->backend->fill(solver->backend, &solver->plan->layout,
                              solver->field[solver->current], &formula);
        initial_formula_free(&formula);
    }
    field_complete(solver);
}

Survey field_survey(Solver *solver, const Formula *formula) {
    solver_drain(solver);
    Survey survey = solver->backend->survey(solver->backend, &solver->plan->layout,
                                            solver->field[solver->current], formula);
    MPI_CHECK(
        MPI_Allreduce(MPI_IN_PLACE, &survey.checksum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD));
    survey.difference = job_max(survey.difference);
    return survey;
}

Survey field_survey_all(Solver *solver) {
    Survey all = {0};
    for (int variable = 0; variable < solver->config->variables; variable++) {
        Formula zero = initial_formula(solver->config, INITIAL_FILE, solver->plan->box, variable);
        const Survey one = field_survey(solver, &zero);
        all.checksum += one.checksum;
        all.difference = fmax(all.difference, one.difference);
        initial_formula_free(&zero);
    }
    return all;
}

uint64_t field_checksum(Solver *solver) {
    return field_survey_all(solver).checksum;
}
