// Choosing the ranks along each axis, and each rank's position among them.
#pragma once

#include "grid/decomposition.h"

typedef struct {
    int64_t parts[AXES];
    double cost;
    bool asked; // agrees with every count in `wanted` that is not 0
    bool fits;  // every box is thick enough
    int thinnest_axis;
    int64_t thinnest; // the cells of the thinnest box along it
} ProcessGrid;

// Each time that a halo goes round a thin axis, it needs copies of its own.
enum { MOST_FOLDS = 16 };

// No box may be empty, or thinner than the halo that it fills.
static inline bool box_is_thick_enough(const Domain *domain, int axis, int64_t parts,
                                       int64_t cells) {
    return cells * (domain->folds && parts == 1 ? MOST_FOLDS : 1) >= larger(domain->depth[axis], 1);
}

// Every way to arrange the ranks, to be freed. process_grids_rated() puts the best first: it is
// asked for if any is, fits if any of those does, and has the cheapest exchange. With `per_rank`,
// the domain's grid is one rank's box, and the most cubic counts as the cheapest.
ProcessGrid *process_grids(int ranks, int *count);
ProcessGrid *process_grids_rated(const Domain *domain, bool per_rank, const int64_t wanted[AXES],
                                 int ranks, int *count);

// Gives each host a compact block of positions. `host_of_rank` numbers the hosts from 0.
void place_in_blocks(Decomposition *split, const int *host_of_rank);
void place_at_random(Decomposition *split, int64_t seed);
