// Fills a field from a formula, and compares one with it. Never part of a timed step.
#include "cpu/sweeps/kernels.h"

#include <stdlib.h>
#include <string.h>

// Each thread visits its share of one variable's owned cells, to fill them or to read them.
typedef struct {
    Team team;
    const Layout *layout;
    const Formula *formula;
    void *field;
    bool fills;
    FieldStats *stats; // by thread
} Visit;

static void fill_cell(const Visit *visit, int64_t index, double value) {
    if (visit->layout->value_bytes == sizeof(float))
        ((float *)visit->field)[index] = (float)value;
    else
        ((double *)visit->field)[index] = value;
}

static void add_cell(const Visit *visit, int64_t index, double expected, uint64_t position,
                     FieldStats *stats) {
    double value;
    uint64_t bits;
    if (visit->layout->value_bytes == sizeof(float)) {
        const float *cell = (const float *)visit->field + index;
        uint32_t narrow;
        memcpy(&narrow, cell, sizeof narrow);
        value = *cell;
        bits = narrow;
    } else {
        value = ((const double *)visit->field)[index];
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
                if (visit->fills)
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

FieldStats cpu_visit(ProblemKernels *kernels, const Layout *layout, void *field,
                     const Formula *formula, bool fills) {
    const Team team = team_for(lanes_team(kernels->device),
                               box_cells(box_of_size(layout->size)) * layout->value_bytes);
    Visit visit = {team,  layout, formula,
                   field, fills,  allocate((size_t)team.threads, sizeof(FieldStats))};
    team_run(team, visit_share, &visit);
    FieldStats total = {0};
    for (int thread = 0; thread < team.threads; thread++) {
        total.checksum += visit.stats[thread].checksum;
        total.difference = fmax(total.difference, visit.stats[thread].difference);
    }
    free(visit.stats);
    return total;
}
