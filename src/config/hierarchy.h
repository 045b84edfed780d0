// Multigrid's levels, which depend on the global grid alone, and how the ranks share them.
#pragma once

#include "config/config.h"

// The first is the grid itself, and each of the others has half its cells along every axis.
int hierarchy_levels(const int64_t grid[AXES]);

// Refuses a grid whose coarsest level would be too large to solve.
bool hierarchy_check_grid(const Config *config, Error *error);

// The nearest size that it takes, as `grid` or `grid_per_rank`. Leaves `nearest` if there is none.
void hierarchy_nearest(const Config *config, const int64_t size[AXES], int64_t nearest[AXES]);

// An even split, but with its cuts where coarser levels have cuts too. Bad input if there is none.
bool hierarchy_split(const Config *config, const Domain *domain, Decomposition *split,
                     Error *error);

// How many levels are split over the ranks. Each rank has the whole of the others.
int hierarchy_split_levels(const Decomposition *finest);

// The same ranks' boxes on a coarser level, at most one after the last that is split. Or else the
// whole of any level, for one rank. To be freed.
Decomposition hierarchy_shares(const Decomposition *finest, int level);
Decomposition hierarchy_whole(const Decomposition *finest, int level);
