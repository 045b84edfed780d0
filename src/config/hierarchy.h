// Multigrid's levels, which depend on the global grid alone, and how the ranks share them.
#pragma once

#include "config/config.h"
#include "grid/layout.h"

// The first is the grid itself, and each of the others has half its cells along every axis.
int hierarchy_levels(const int64_t grid[AXES]);

// Whether the coarsest level is small enough to solve. The second refuses a grid where it is not.
bool hierarchy_halves_often_enough(const int64_t grid[AXES]);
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

// How one rank's share of a level is gathered, and the bytes of all of them.
Layout hierarchy_share_layout(const Decomposition *shares, int rank, int value_bytes);
size_t hierarchy_gathered_bytes(const Decomposition *shares, int value_bytes);
