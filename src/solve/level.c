#include "solve/level.h"

#include <stdlib.h>

size_t level_weight_bytes(const Config *config, const Layout *layout) {
    if (!config_uses(config, KEY_SPEED))
        return 0;
    return config->speed == SPEED_UNIFORM
               ? (size_t)((layout->size[AXIS_X] + 2L * ROW_MARGIN) * layout->value_bytes)
               : layout_bytes(layout) / (size_t)layout->variables;
}

static size_t staging_bytes(const Level *level) {
    return (size_t)smaller((int64_t)layout_bytes(level->plan->layout), STAGING_BYTES);
}

static bool allocate_arrays(Level *level, int vectors, size_t weight_bytes, Error *error) {
    Device *device = level->device;
    const size_t bytes = layout_bytes(level->plan->layout);
    bool ok = (level->sums = device->allocate(device, MEMORY_DEVICE, sizeof(Sums)));
    for (int vector = 0; vector < VECTORS; vector++)
        if (vectors >> vector & 1)
            ok &= !!(level->vector[vector] = device->allocate(device, MEMORY_DEVICE, bytes));
    if (weight_bytes)
        ok &= !!(level->weights = device->allocate(device, MEMORY_DEVICE, weight_bytes));
    const size_t all = bytes * (size_t)__builtin_popcount(vectors) + weight_bytes;
    return ok ||
           error_set(error, STATUS_FAILURE,
                     "cannot allocate %.2f GiB for the field; use a smaller grid or more devices",
                     (double)(all + staging_bytes(level)) / (1 << 30));
}

static bool start_engine(Level *level, EngineSettings settings, const Machine *machine,
                         const Decomposition *split, Stepper *stepper, size_t staging_bytes,
                         Error *error) {
    void *first = level->vector[VECTOR_NEW], *second = level->vector[VECTOR_OLD];
    const EngineOptions options = {
        .settings = settings,
        .machine = machine,
        .split = split,
        .plan = level->plan,
        .device = level->device,
        .kernels = &level->kernels->step,
        .stepper = stepper,
        .sums = level->sums,
        .level = {{first, second}, {second, first}}, // a plan's second array is the step before
        .spare = level->vector[VECTOR_SPARE],
        .staging_bytes = staging_bytes};
    level->engine = engine_create(&options, error);
    return level->engine;
}

bool level_create(Level *level, const Config *config, const Machine *machine,
                  const Decomposition *split, int vectors, Stepper *stepper, Error *error) {
    const Problem problem = config_problem(config);
    HaloPlan *plan = level->plan = config_plan(config, split, machine->comm.rank);
    Device *device = level->device = machine_create_device(
        machine, config->priority, plan->messages, config_peer_timeout(config));
    level->kernels = (machine->backend == BACKEND_CUDA ? cuda_kernels_create
                                                       : cpu_kernels_create)(device, &problem);
    if (!comm_agree(
            &machine->comm,
            allocate_arrays(level, vectors, level_weight_bytes(config, plan->layout), error),
            error))
        return false;
    Error cause;
    if (!machine_reserve_sms(machine, device, config->reserve_sms, &cause))
        return config_refuse(config, KEY_RESERVE_SMS, error, "%s; 0 reserves none", cause.text);
    if (start_engine(level, config_engine_settings(config), machine, split, stepper,
                     staging_bytes(level), error))
        level->reduction =
            reduction_create(level->engine, level->kernels, level->sums, &level->scalars, error);
    return level->reduction;
}

bool level_create_coarse(Level *level, const Level *finest, const Config *config,
                         const Machine *machine, const Decomposition *split, int vectors,
                         Error *error) {
    *level = (Level){config_plan(config, split, machine->comm.rank), finest->device,
                     .kernels = finest->kernels};
    EngineSettings settings = config_engine_settings(config);
    settings.single_steps = true;
    return comm_agree(&machine->comm, allocate_arrays(level, vectors, 0, error), error) &&
           start_engine(level, settings, machine, split, NULL, 1, error);
}

void level_free_coarse(Level *level) {
    engine_free(level->engine);
    for (int vector = 0; vector < VECTORS; vector++)
        level->device->release(level->device, MEMORY_DEVICE, level->vector[vector]);
    level->device->release(level->device, MEMORY_DEVICE, level->sums);
    plan_free(level->plan);
}

void level_free(Level *level) {
    reduction_free(level->reduction);
    level_free_coarse(level);
    level->device->release(level->device, MEMORY_DEVICE, level->weights);
    free(level->kernels);
    level->device->free(level->device);
}

void *level_vector(const Level *level, int vector) {
    return vector == VECTOR_NEW || vector == VECTOR_OLD
               ? *engine_arrays(level->engine, vector == VECTOR_OLD)
               : level->vector[vector];
}

void level_apply(Level *level, StepMode mode) {
    step_advance(level->engine, mode, 1);
}

void level_exchange(Level *level, int vector) {
    engine_fill_ghosts(level->engine, (void *[]){level_vector(level, vector)});
}

void level_multiply(Level *level, int vector) {
    const Layout *layout = level->plan->layout;
    const Sweep all = {layout, .steps = 1, .box_count = 1, .box = {box_of_size(layout->size)}};
    Kernels *step = &level->kernels->step;
    level_exchange(level, vector);
    step->sweep(step, LANE_BULK, &all, level_vector(level, vector),
                level_vector(level, VECTOR_OLD));
    level_exchange(level, VECTOR_OLD);
}

void level_copy(Level *level, int to, int from) {
    level->device->copy(level->device, LANE_BULK, level_vector(level, to),
                        level_vector(level, from), layout_bytes(level->plan->layout));
}

// `operand` stands in for NEW.
static void pass_over(Level *level, StepMode mode, VectorPass pass, int operand, Factors factors,
                      const Factors *decided) {
    if (!(mode.parts & PARTS_BULK) || (!decided && factors.halted && !factors.keeps))
        return;
    ProblemKernels *kernels = level->kernels;
    VectorJob job = {pass,
                     kernels->problem.scheme.stencil,
                     *level->plan->layout,
                     .weights = kernels->weights,
                     factors,
                     decided,
                     level->sums};
    for (int vector = 0; vector < VECTORS; vector++)
        job.vector[vector] = level_vector(level, vector == VECTOR_NEW ? operand : vector);
    trace_begin(mode.trace, LANE_BULK, PHASE_VECTORS);
    kernels->vectors(kernels, &job);
    trace_end(mode.trace, LANE_BULK, PHASE_VECTORS);
}

void level_pass(Level *level, StepMode mode, VectorPass pass, double alpha, double beta) {
    pass_over(level, mode, pass, VECTOR_NEW, (Factors){alpha, .beta = beta}, NULL);
}

void level_decided_pass(Level *level, StepMode mode, VectorPass pass) {
    pass_over(level, mode, pass, VECTOR_NEW, level->scalars.factors,
              reduction_factors(level->reduction));
}

void level_restrict(Level *level, StepMode mode, double shift, const Layout *coarse, void *to) {
    const Layout *layout = level->plan->layout;
    const View *view = &layout->store[STORE_MAIN].view;
    const int64_t origin = view->origin * layout->value_bytes;
    const VectorJob job = {PASS_RESTRICT,
                           .layout = *coarse,
                           .vector[VECTOR_NEW] = to,
                           .finer_r = (char *)level_vector(level, VECTOR_R) + origin,
                           .finer_product = (char *)level_vector(level, VECTOR_NEW) + origin,
                           .finer_e = (char *)level_vector(level, VECTOR_OLD) + origin,
                           .weights = {NULL, view->stride[AXIS_Y], view->stride[AXIS_Z]},
                           .factors.beta = shift};
    if (mode.parts & PARTS_BULK)
        level->kernels->vectors(level->kernels, &job);
}

Reduced level_sums(Level *level, VectorPass pass) {
    level_pass(level, engine_mode(level->engine), pass, 0, 0);
    return reduction_sums(level->reduction);
}

// The mean is rounded to the vector's precision. Where it is far larger than the rest, that leaves
// a constant which the second round takes away.
double level_remove_mean(Level *level, int vector) {
    const StepMode mode = engine_mode(level->engine);
    const double cells = (double)box_cells(box_of_size(level->plan->domain.grid));
    const bool single = level->kernels->problem.precision == PRECISION_SINGLE;
    double removed = 0;
    for (int round = 0; round < 2; round++) {
        pass_over(level, mode, PASS_MOMENTS, vector, (Factors){0}, NULL);
        const double mean = reduction_sums(level->reduction).sum[0] / cells;
        pass_over(level, mode, PASS_SUBTRACT, vector, (Factors){.alpha = mean}, NULL);
        removed += single ? (float)mean : mean;
    }
    return removed;
}

void level_set_bytes(Level *level, int vector, int value) {
    engine_drain(level->engine);
    level->device->set_bytes(level->device, level_vector(level, vector), value,
                             layout_bytes(level->plan->layout));
}
