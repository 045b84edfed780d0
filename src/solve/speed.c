#include "solve/speed.h"

#include "io/input.h"
#include "physics/initial.h"
#include "solve/field.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

// A uniform row has this many more weights at each end, for ghosts and for whole vectors.
enum { ROW_MARGIN = 4 * LAYOUT_SLACK };

Box speed_probe(const Solver *solver, int number) {
    Box cell = solver->level.plan->box;
    for (int axis = 0; axis < AXES; axis++) {
        cell.low[axis] += (box_size(solver->level.plan->box, axis) - 1) * number / (PROBES - 1);
        cell.high[axis] = cell.low[axis] + 1;
    }
    return cell;
}

size_t speed_bytes(const Config *config, const Layout *layout) {
    return config->speed == SPEED_UNIFORM
               ? (size_t)((layout->size[AXIS_X] + 2L * ROW_MARGIN) * layout->value_bytes)
               : layout_bytes(layout) / (size_t)layout->variables;
}

// In place. A weight never rounds to 0, since the energy is divided by it.
static void weigh(const Config *config, void *speeds, int64_t count, double fastest) {
    const bool single = config->precision == PRECISION_SINGLE;
    for (int64_t i = 0; i < count; i++) {
        const double speed = single ? ((float *)speeds)[i] : ((double *)speeds)[i];
        const double courant = config->courant * (speed / fastest);
        const double weight = fmax(stencil_scale(config->stencil, courant * courant), FLT_MIN);
        if (single)
            ((float *)speeds)[i] = (float)weight;
        else
            ((double *)speeds)[i] = weight;
    }
}

static void load_uniform(Solver *solver, const Config *config) {
    const size_t value_bytes = precision_bytes(config->precision),
                 bytes = speed_bytes(config, solver->level.plan->layout);
    const double one = 1;
    const float one_single = 1;
    char *row = allocate(bytes, 1);
    for (size_t at = 0; at < bytes; at += value_bytes)
        memcpy(row + at, value_bytes == sizeof one ? (const void *)&one : &one_single, value_bytes);
    weigh(config, row, (int64_t)(bytes / value_bytes), 1);
    solver->level.device->copy(solver->level.device, LANE_BULK, solver->weights, row, bytes);
    engine_drain(solver->engine);
    free(row);
    solver->level.kernels->weights =
        (Weights){(char *)solver->weights + ROW_MARGIN * value_bytes, 0, 0};
}

// The field's first variable holds the speeds. They pass through it to get their ghosts.
static void weigh_field(Solver *solver, const Config *config, const FieldAccess *field) {
    const Layout *layout = solver->level.plan->layout;
    const double fastest = field_stats_all(solver).difference;
    for (int probe = 0; probe < PROBES; probe++)
        solver->probed_speed[probe] = field_cell(solver, speed_probe(solver, probe)) / fastest;
    const int64_t most = smaller(STAGING_BYTES / layout->value_bytes, box_cells(field->owned));
    void *values = allocate((size_t)most, (size_t)layout->value_bytes);
    for (int64_t i = 0; i < box_chunk_count(field->owned, most); i++) {
        const Box chunk = box_chunk(field->owned, most, i);
        field->read(field, 0, chunk, values);
        weigh(config, values, box_cells(chunk), fastest);
        field->write(field, 0, chunk, values);
    }
    free(values);
    field_complete(solver);
    solver->level.device->copy(solver->level.device, LANE_BULK, solver->weights,
                               level_vector(&solver->level, VECTOR_NEW),
                               speed_bytes(config, layout));
    engine_drain(solver->engine);
}

static bool create_weights(Solver *solver, const Config *config, Error *error) {
    const Layout *layout = solver->level.plan->layout;
    const View *view = &layout->store[STORE_MAIN].view;
    solver->weights = solver->level.device->allocate(solver->level.device, MEMORY_DEVICE,
                                                     speed_bytes(config, layout));
    if (!comm_agree(solver->comm,
                    solver->weights ||
                        error_set(error, STATUS_FAILURE, "the device is out of memory"),
                    error))
        return false;
    if (config->speed == SPEED_UNIFORM)
        load_uniform(solver, config);
    else
        solver->level.kernels->weights =
            (Weights){(char *)solver->weights + view->origin * layout->value_bytes,
                      view->stride[AXIS_Y], view->stride[AXIS_Z]};
    return true;
}

bool speed_load(Solver *solver, const Config *config, bool connected, Error *error) {
    if (!connected)
        return create_weights(solver, config, error);
    if (config->speed == SPEED_UNIFORM)
        return true;
    const FieldAccess field = field_access(solver);
    if (config->speed == SPEED_FILE) {
        if (!speed_file_load(config, &field, error))
            return false;
    } else {
        Formula layers = initial_layers(&solver->level.kernels->problem, field.owned);
        engine_drain(solver->engine);
        for (; layers.variable < config->variables; layers.variable++)
            solver->level.kernels->fill(solver->level.kernels, solver->level.plan->layout,
                                        level_vector(&solver->level, VECTOR_NEW), &layers);
        initial_formula_free(&layers);
    }
    weigh_field(solver, config, &field);
    return true;
}
