#include "grid/process_grid.h"

#include <math.h>
#include <stdlib.h>

// The cost of a face's cell. A face across x takes one value from each row, so it costs the most.
// A wall or a rank's own wrap-around is a copy in place, and far cheaper than a message.
static const double FACE_COST[AXES] = {1.5, 1, 1};
static const double IN_PLACE_SHARE = 0.2;

ProcessGrid *process_grids(int ranks, int *count) {
    enum { MOST_DIVISORS = 1600 }; // of any int
    int divisor[MOST_DIVISORS], divisors = 0;
    for (int low = 1; low <= ranks / low; low++)
        if (ranks % low == 0) {
            divisor[divisors++] = low;
            if (low != ranks / low)
                divisor[divisors++] = ranks / low;
        }
    ProcessGrid *list = allocate((size_t)divisors * (size_t)divisors, sizeof *list);
    *count = 0;
    for (int i = 0; i < divisors; i++)
        for (int j = 0; j < divisors; j++)
            if (ranks / divisor[i] % divisor[j] == 0)
                list[(*count)++] = (ProcessGrid){
                    .parts = {divisor[i], divisor[j], ranks / divisor[i] / divisor[j]}};
    return list;
}

// What the busiest rank's ghosts cost.
static double exchange_cost(const Domain *domain, const int64_t parts[AXES]) {
    double size[AXES], cost = 0;
    for (int axis = 0; axis < AXES; axis++)
        size[axis] = (double)divide_up(domain->grid[axis], parts[axis]);
    for (int axis = 0; axis < AXES; axis++) {
        const bool periodic = domain->boundary[axis] == BOUNDARY_PERIODIC;
        const double sent = periodic ? 2.0 * (parts[axis] > 1 || domain->loopback)
                                     : (double)smaller(parts[axis] - 1, 2);
        cost += FACE_COST[axis] * (double)domain->depth[axis] * size[(axis + 1) % AXES] *
                size[(axis + 2) % AXES] * (sent + IN_PLACE_SHARE * (2 - sent));
    }
    return cost;
}

// Among equals, cut z before y before x: rows stay long, and boxes contiguous in the output.
static int best_first(const void *first, const void *second) {
    const ProcessGrid *a = first, *b = second;
    if (a->asked != b->asked)
        return b->asked - a->asked;
    if (a->fits != b->fits)
        return b->fits - a->fits;
    if (fabs(a->cost - b->cost) > 1e-12 * a->cost)
        return a->cost < b->cost ? -1 : 1;
    const int axis = a->parts[AXIS_X] != b->parts[AXIS_X] ? AXIS_X : AXIS_Y;
    return (int)(a->parts[axis] - b->parts[axis]);
}

ProcessGrid *process_grids_rated(const Domain *domain, bool per_rank, const int64_t wanted[AXES],
                                 int ranks, int *count) {
    ProcessGrid *list = process_grids(ranks, count);
    for (ProcessGrid *grid = list; grid < list + *count; grid++) {
        const int64_t *parts = grid->parts;
        // For a given product, the most cubic has the smallest sum.
        grid->cost = per_rank ? (double)(parts[AXIS_X] + parts[AXIS_Y] + parts[AXIS_Z])
                              : exchange_cost(domain, parts);
        grid->asked = grid->fits = true;
        for (int axis = 0; axis < AXES; axis++) {
            const int64_t thinnest = domain->grid[axis] / (per_rank ? 1 : parts[axis]);
            grid->asked &= !wanted[axis] || wanted[axis] == parts[axis];
            grid->fits &= box_is_thick_enough(domain, axis, parts[axis], thinnest);
            if (axis == AXIS_X || thinnest < grid->thinnest) {
                grid->thinnest_axis = axis;
                grid->thinnest = thinnest;
            }
        }
    }
    qsort(list, (size_t)*count, sizeof *list, best_first);
    return list;
}
