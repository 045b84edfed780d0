#include "physics/initial.h"

#include <math.h>
#include <stdlib.h>

// The longest mode decays slowly, so the check lasts. The shortest, of some 13 to 21 cells, changes
// quickly enough to show a stale halo. No two axes are alike, so that mixing them up shows too.
static int64_t half_waves(const Domain *domain, int term, int axis) {
    const bool periodic = domain->boundary[axis] == BOUNDARY_PERIODIC;
    if (domain->grid[axis] == 1 && domain->boundary[axis] == BOUNDARY_NEUMANN)
        return 0; // any odd number would be zero in the one cell
    const int64_t waves = term == 0   ? 1
                          : term == 1 ? 2 + axis
                                      : 1 + domain->grid[axis] / (13 + 4 * axis);
    return periodic ? 2 * waves : waves;
}

static double mode_at(const Domain *domain, int term, int axis, int64_t cell) {
    // Whole turns are dropped in integers, which keeps the angle exact on a long axis.
    const int64_t size = domain->grid[axis];
    const int64_t turn = half_waves(domain, term, axis) * (2 * cell + 1) % (4 * size);
    const double angle = M_PI * (double)turn / (double)(2 * size);
    if (domain->boundary[axis] == BOUNDARY_PERIODIC)
        return cos(angle + 0.7 + 0.2 * axis + term); // off centre: no two faces are equal
    return domain->boundary[axis] == BOUNDARY_DIRICHLET ? sin(angle) : cos(angle);
}

static double gaussian_at(int64_t size, int64_t cell) {
    const double widths = ((double)cell + 0.5 - (double)size / 2) / ((double)size / 8);
    return exp(-widths * widths / 2);
}

Formula initial_formula(const Problem *problem, Initial initial, Box box, int variable) {
    const Domain *domain = &problem->domain;
    Formula formula = {.variable = variable,
                       .random = initial == INITIAL_RANDOM,
                       .seed = (uint64_t)problem->seed,
                       .terms = initial == INITIAL_MODES ? MAX_TERMS : initial == INITIAL_GAUSSIAN};
    for (int term = 0; term < formula.terms; term++)
        formula.amplitude[term] = (1 + variable / (8.0 + term)) / (1 << term);

    for (int axis = 0; axis < AXES; axis++) {
        const int64_t size = box_size(box, axis);
        double *table = allocate((size_t)(formula.terms * size), sizeof *table);
        for (int term = 0; term < formula.terms; term++)
            for (int64_t i = 0; i < size; i++)
                table[term * size + i] = initial == INITIAL_MODES
                                             ? mode_at(domain, term, axis, box.low[axis] + i)
                                             : gaussian_at(domain->grid[axis], box.low[axis] + i);
        formula.table[axis] = table;
        formula.grid[axis] = domain->grid[axis];
        formula.corner[axis] = box.low[axis];
    }
    return formula;
}

Formula initial_layers(const Problem *problem, Box box) {
    static const double SPEEDS[] = {1500, 2500, 3500, 4500};
    Formula formula = initial_formula(problem, INITIAL_GAUSSIAN, box, 0); // for its one term
    for (int axis = 0; axis < AXES; axis++)
        for (int64_t cell = box.low[axis]; cell < box.high[axis]; cell++)
            ((double *)formula.table[axis])[cell - box.low[axis]] =
                axis == AXIS_Z ? SPEEDS[(int64_t)COUNT_OF(SPEEDS) * cell / formula.grid[axis]] : 1;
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

// Each step adds rounding errors in proportion to the field's size at that step. They need not
// decay as the field does, so the bound sums that size over all the steps so far. In single
// precision a stale halo can stay within this bound, which is why the ghosts are checked too.
double initial_modes_advance(Formula *formula, const Problem *problem, int64_t step) {
    const Domain *domain = &problem->domain;
    const double roundings = 4 * precision_epsilon(problem->precision);
    double summed_size = 0;
    for (int term = 0; term < formula->terms; term++) {
        double angle[AXES];
        for (int axis = 0; axis < AXES; axis++)
            angle[axis] =
                M_PI * (double)half_waves(domain, term, axis) / (double)domain->grid[axis];
        const ModeGrowth growth = EQUATIONS[problem->scheme.equation].mode(
            problem->parameter, stencil_eigenvalue(problem->scheme.stencil, angle), (double)step);
        summed_size += formula->amplitude[term] * growth.summed_size;
        formula->amplitude[term] *= growth.size;
    }
    return roundings * summed_size;
}
