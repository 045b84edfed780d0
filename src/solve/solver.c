#include "solve/solver.h"

#include <stdlib.h>

static bool reserve_sms(const Config *config, const Machine *machine, Device *device,
                        Error *error) {
    Error cause;
    return machine_reserve_sms(machine, device, config->reserve_sms, &cause) ||
           config_refuse(config, KEY_RESERVE_SMS, error, "%s; 0 reserves none", cause.text);
}

static bool has_vector(const Config *config, int vector) {
    return config_stepping(config) == ITERATIVE && vector != VECTOR_NEW &&
           (vector < config_stored_fields(config) || vector == VECTOR_F || vector == VECTOR_KEPT);
}

size_t solver_bytes(const Config *config, const Layout *layout) {
    size_t arrays = 2;
    for (int vector = 0; vector < VECTORS; vector++)
        arrays += has_vector(config, vector);
    return arrays * layout_bytes(layout) + speed_bytes(config, layout);
}

static bool allocate_arrays(Solver *solver, const Config *config) {
    Device *device = solver->device;
    const Layout *layout = solver->plan->layout;
    bool ok = true;
    for (int level = 0; level < 2; level++)
        ok &= !!(solver->field[level] =
                     device->allocate(device, MEMORY_DEVICE, layout_bytes(layout)));
    for (int vector = 0; vector < VECTORS; vector++)
        if (has_vector(config, vector))
            ok &= !!(solver->vector[vector] =
                         device->allocate(device, MEMORY_DEVICE, layout_bytes(layout)));
    if (speed_bytes(config, layout))
        ok &= !!(solver->weights =
                     device->allocate(device, MEMORY_DEVICE, speed_bytes(config, layout)));
    solver->sums = device->allocate(device, MEMORY_DEVICE, 2 * sizeof *solver->sums);
    return ok && solver->sums;
}

static Epilogue *choose_epilogue(Solver *solver, const Config *config) {
    if (solver->stepping == ITERATIVE) {
        solver->cg = cg_create(config);
        return &solver->cg.epilogue;
    }
    solver->maximum = maximum_create(config->reduce_every);
    return config->reduce_every ? &solver->maximum.epilogue : NULL;
}

static bool add_reduction(Solver *solver, Error *error) {
    solver->reduction =
        reduction_create(solver->engine, solver->kernels, solver->vector, solver->sums);
    solver->maximum.reduction = solver->cg.reduction = solver->reduction;
    solver->cg.engine = solver->engine;
    solver->cg.kernels = solver->kernels;
    solver->cg.vector = solver->vector;
    return solver->reduction || error_set(error, STATUS_FAILURE, "the device is out of memory");
}

Solver *solver_create(const Config *config, const Machine *machine, const Decomposition *split,
                      Error *error) {
    HaloPlan *plan = config_plan(config, split, machine->comm.rank);
    Device *device = machine_create_device(machine, config->priority, plan->messages,
                                           config_peer_timeout(config));
    const Problem problem = config_problem(config);
    const size_t bytes = layout_bytes(plan->layout);
    Solver *solver = allocate(1, sizeof *solver);
    *solver = (Solver){&machine->comm,
                       plan,
                       device,
                       .stepping = config_stepping(config),
                       .stored_fields = config_stored_fields(config),
                       .trial_mpi_seconds = NAN,
                       .trial_staged_seconds = NAN};
    solver->kernels = (machine->backend == BACKEND_CUDA ? cuda_kernels_create
                                                        : cpu_kernels_create)(device, &problem);
    const bool has_arrays = allocate_arrays(solver, config);

    const EngineOptions options = {
        .settings = config_engine_settings(config),
        .machine = machine,
        .split = split,
        .plan = plan,
        .device = device,
        .kernels = &solver->kernels->step,
        .epilogue = choose_epilogue(solver, config),
        .dot = solver->stepping == ITERATIVE && config->solver == METHOD_CG ? solver->sums : NULL,
        // A plan's second array is the step before.
        .level = {{solver->field[0], solver->field[1]}, {solver->field[1], solver->field[0]}},
        .staging_bytes = (size_t)smaller((int64_t)bytes, STAGING_BYTES)};
    const bool allocated =
        has_arrays ||
        error_set(error, STATUS_FAILURE,
                  "cannot allocate %.2f GiB for the field; use a smaller grid or more devices",
                  (double)(solver_bytes(config, plan->layout) + options.staging_bytes) / (1 << 30));
    if (comm_agree(solver->comm, allocated, error) && reserve_sms(config, machine, device, error))
        solver->engine = engine_create(&options, error);
    if (solver->engine && add_reduction(solver, error)) {
        speed_prepare(solver, config);
        return solver;
    }
    solver_free(solver);
    return NULL;
}

void solver_free(Solver *solver) {
    if (!solver)
        return;
    reduction_free(solver->reduction);
    engine_free(solver->engine);
    for (int level = 0; level < 2; level++)
        solver->device->release(solver->device, MEMORY_DEVICE, solver->field[level]);
    for (int vector = 0; vector < VECTORS; vector++)
        solver->device->release(solver->device, MEMORY_DEVICE, solver->vector[vector]);
    solver->device->release(solver->device, MEMORY_DEVICE, solver->weights);
    solver->device->release(solver->device, MEMORY_DEVICE, solver->sums);
    free(solver->kernels);
    solver->device->free(solver->device);
    plan_free(solver->plan);
    free(solver);
}

int64_t solver_advance(Solver *solver, int64_t steps) {
    if (solver->stepping == ITERATIVE)
        return cg_advance(&solver->cg, steps);
    engine_advance(solver->engine, steps);
    return steps;
}
