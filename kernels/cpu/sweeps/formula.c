// Fills a field from a formula, and compares one with it. Never part of a timed step.
#include "cpu/sweeps/kernels.h"

#include <stdlib.h>
#include <string.h>

// Each thread visits its share of one variable's owned cells, to fill them or to read them.
typedef struct {
    Team team;
    const Layout *layout;
    const Formula *formula;
    void *filled;
    const void *read;
    FieldStats *stats; // by thread
} Visit;

static void fill_cell(const Visit *visit, int64_t index, double value) {
    if (visit->layout->value_bytes == sizeof(float))
        ((float *)visit->filled)[index] = (float)value;
    else
        ((double *)visit->filled)[index] = value;
}

static void add_cell(const Visit *visit, int64_t index, double expected, uint64_t position,
                     FieldStats *stats) {
    double value;
    uint64_t bits;
    if (visit->layout->value_bytes == sizeof(float)) {
        const float *cell = (const float *)visit->read + index;
        uint32_t narrow;
        memcpy(&narrow, cell, sizeof narrow);
        value = *cell;
        bits = narrow;
    } else {
        value = ((const double *)visit->read)[index];
        memcpy(&bits, &value, sizeof bits);
    }
    stats->checksum += formula_cell_hash(position, bits);
    const double difference = isfinite(value) ? fabs(value - expected) : INFINITY;
    if (difference > stats->difference)
        stats->difference = difference;
}

static void visit_box(const Visit *visit, Box box, FieldStats *stats) {
    const Formula formula = *visit->formula;
    const Layout layout = *visit->layout;
    const View *view = &layout.store[STORE_MAIN].view;
    for (int64_t z = box.low[AXIS_Z]; z < box.high[AXIS_Z]; z++) {
        for (int64_t y = box.low[AXIS_Y]; y < box.high[AXIS_Y]; y++) {
            const int64_t row =
                view_index(view, 0, y, z) + formula.variable * view->variable_stride;
            for (int64_t x = box.low[AXIS_X]; x < box.high[AXIS_X]; x++) {
                const double value = formula_value(&formula, layout.size, x, y, z);
                if (visit->filled)
                    fill_cell(visit, row + x, value);
                else
                    add_cell(visit, row + x, value, formula_position(&formula, x, y, z), stats);
            }
        }
    }
}

static void visit_share(void *context, int thread) {
    const Visit *visit = context;
    const Box owned = box_of_size(visit->layout->size);
    const Range chunks = team_share(visit->team, thread, box_chunk_count(owned, CALL_CELLS));
    FieldStats stats = {0};
    for (int64_t chunk = chunks.begin; chunk < chunks.end; chunk++)
        visit_box(visit, box_chunk(owned, CALL_CELLS, chunk), &stats);
    visit->stats[thread] = stats;
}

static FieldStats visit_cells(ProblemKernels *kernels, Visit visit) {
    visit.team = team_for(lanes_team(kernels->device),
                          box_cells(box_of_size(visit.layout->size)) * visit.layout->value_bytes);
    visit.stats = allocate((size_t)visit.team.threads, sizeof(FieldStats));
    team_run(visit.team, visit_share, &visit);
    FieldStats total = {0};
    for (int thread = 0; thread < visit.team.threads; thread++) {
        total.checksum += visit.stats[thread].checksum;
        total.difference = fmax(total.difference, visit.stats[thread].difference);
    }
    free(visit.stats);
    return total;
}

void cpu_fill(ProblemKernels *kernels, const Layout *layout, void *field, const Formula *formula) {
    visit_cells(kernels, (Visit){.layout = layout, .formula = formula, .filled = field});
}

FieldStats cpu_stats(ProblemKernels *kernels, const Layout *layout, const void *field,
                     const Formula *formula) {
    return visit_cells(kernels, (Visit){.layout = layout, .formula = formula, .read = field});
}
