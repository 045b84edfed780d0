// Which rank owns which box of the global grid.
#pragma once

#include "config/config.h"

enum { NO_RANK = -1 };

typedef struct {
    int ranks;
    int64_t grid[AXES];
    int process_grid[AXES];
    bool periodic[AXES];
    // A position is x + process_grid[x] * (y + process_grid[y] * z).
    int *rank_at, *position_of;
} Decomposition;

// Resolves `grid`, `process_grid` and `halo_depth` in the config, and refuses a split that cannot
// work and `link_*` where no message would be sent. `host_of_rank` numbers the hosts for
// `placement = block`; NULL means one host.
bool decomposition_create(Decomposition *split, Config *config, int ranks, const int *host_of_rank,
                          Error *error);
void decomposition_free(Decomposition *split);

void decomposition_coordinates(const Decomposition *split, int rank, int coordinates[AXES]);

// In global cells. Sizes along an axis differ by at most one, the larger first.
Box decomposition_box(const Decomposition *split, int rank);

// NO_RANK beyond a wall.
int decomposition_neighbour(const Decomposition *split, int rank, int direction);

// Whether ghosts along this axis travel as messages, rather than being copied in place.
bool decomposition_sends_along(const Decomposition *split, const Config *config, int axis);
bool decomposition_sends(const Decomposition *split, const Config *config);

// The process grids that the config allows on this many ranks, the one that `auto` takes first.
// Fills in at most `most` and returns how many, or refuses and returns 0.
int decomposition_choices(const Config *config, int ranks, int64_t (*choices)[AXES], int most,
                          Error *error);

// Fills rank_at and position_of; part of decomposition_create.
void decomposition_place(Decomposition *split, const Config *config, const int *host_of_rank);

// Every ordered way to write a number as x * y * z, to be freed.
typedef struct {
    int64_t factor[AXES];
    double cost; // for the caller's use
} Factoring;

Factoring *decomposition_factorings(int number, int *count);
