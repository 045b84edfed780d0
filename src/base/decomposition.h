// Which rank owns which box of the global grid.
#pragma once

#include "base/config.h"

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
