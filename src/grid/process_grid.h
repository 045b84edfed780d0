// Choosing the ranks along each axis, and each rank's position among them.
#pragma once

#include "grid/decomposition.h"

typedef struct {
    int64_t parts[AXES];
    double cost;
    bool asked; // agrees with every count in `wanted` that is not 0
    bool fits;  // no box is empty, or thinner than the halo is deep
} ProcessGrid;

// Every way to arrange the ranks, to be freed. process_grids_rated() puts the cheapest exchange
// first. With `per_rank`, the domain's grid is one rank's box, and the most cubic comes first.
ProcessGrid *process_grids(int ranks, int *count);
ProcessGrid *process_grids_rated(const Domain *domain, bool per_rank, const int64_t wanted[AXES],
                                 int ranks, int *count);

// Gives each host a compact block of positions. `host_of_rank` numbers the hosts from 0.
void place_in_blocks(Decomposition *split, const int *host_of_rank);
void place_at_random(Decomposition *split, int64_t seed);
