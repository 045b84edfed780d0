#include "physics/initial.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

// The longest mode outlives the others; the shortest, of some 13 to 21 cells, changes quickly
// enough to show a stale halo. No two axes are alike, so that mixing them up shows too.
static int64_t half_waves(const Config *config, int term, int axis) {
    const bool periodic = config->boundary[axis] == BOUNDARY_PERIODIC;
    if (config->grid[axis] == 1 && config->boundary[axis] == BOUNDARY_NEUMANN)
        return 0; // any odd number would be zero in the one cell
    const int64_t waves = term == 0   ? 1
                          : term == 1 ? 2 + axis
                                      : 1 + config->grid[axis] / (13 + 4 * axis);
    return periodic ? 2 * waves : waves;
}

static double mode_at(const Config *config, int term, int axis, int64_t cell) {
    // Whole turns are dropped in integers, which keeps the angle exact on a long axis.
    const int64_t size = config->grid[axis];
    const int64_t turn = half_waves(config, term, axis) * (2 * cell + 1) % (4 * size);
    const double angle = M_PI * (double)turn / (double)(2 * size);
    if (config->boundary[axis] == BOUNDARY_PERIODIC)
        return cos(angle + 0.7 + 0.2 * axis + term); // off centre: no two faces are equal
    return config->boundary[axis] == BOUNDARY_DIRICHLET ? sin(angle) : cos(angle);
}

static double gaussian_at(int64_t size, int64_t cell) {
    const double widths = ((double)cell + 0.5 - (double)size / 2) / ((double)size / 8);
    return exp(-widths * widths / 2);
}

Formula initial_formula(const Config *config, Initial initial, Box box, int variable) {
    Formula formula = {.variable = variable,
                       .random = initial == INITIAL_RANDOM,
                       .seed = (uint64_t)config->seed,
                       .terms = initial == INITIAL_MODES ? MAX_TERMS : initial == INITIAL_GAUSSIAN};
    for (int term = 0; term < formula.terms; term++)
        formula.amplitude[term] = (1 + variable / (8.0 + term)) / (1 << term);

    for (int axis = 0; axis < AXES; axis++) {
        const int64_t size = box_size(box, axis);
        double *table = allocate((size_t)(formula.terms * size), sizeof *table);
        for (int term = 0; term < formula.terms; term++)
            for (int64_t i = 0; i < size; i++)
                table[term * size + i] = initial == INITIAL_MODES
                                             ? mode_at(config, term, axis, box.low[axis] + i)
                                             : gaussian_at(config->grid[axis], box.low[axis] + i);
        formula.table[axis] = table;
        formula.grid[axis] = config->grid[axis];
        formula.corner[axis] = box.low[axis];
    }
    return formula;
}

void initial_formula_free(Formula *formula) {
    for (int axis = 0; axis < AXES; axis++)
        free((void *)formula->table[axis]);
}

double initial_largest_term(const Formula *formula, Box box) {
    double largest = 0;
    for (int term = 0; term < formula->terms; term++) {
        double peak = fabs(formula->amplitude[term]);
        for (int axis = 0; axis < AXES; axis++) {
            const int64_t size = box_size(box, axis);
            double factor = 0;
            for (int64_t i = 0; i < size; i++)
                factor = fmax(factor, fabs(formula->table[axis][term * size + i]));
            peak *= factor;
        }
        largest = fmax(largest, peak);
    }
    return largest;
}

// A step adds a few roundings, in proportion to the field's size at that step. They need not
// decay with the field, so the bound sums that size over all the steps so far.
double initial_modes_advance(Formula *formula, const Config *config, int64_t step) {
    const double roundings =
        4 * (config->precision == PRECISION_DOUBLE ? DBL_EPSILON : FLT_EPSILON);
    const double steps = (double)step;
    double summed_size = 0;
    for (int term = 0; term < formula->terms; term++) {
        double angle[AXES];
        for (int axis = 0; axis < AXES; axis++)
            angle[axis] =
                M_PI * (double)half_waves(config, term, axis) / (double)config->grid[axis];
        const double change = config->alpha * stencil_eigenvalue(config->stencil, angle);
        const double loss = fabs(1 - fabs(1 + change));
        summed_size += formula->amplitude[term] * (2 + fmin(steps, 1 / loss));
        formula->amplitude[term] *=
            change > -0.5 ? exp(steps * log1p(change)) : pow(1 + change, steps);
    }
    return roundings * summed_size;
}
