// Which rank owns which box of the global grid, and what lies around each box.
#pragma once

#include "grid/box.h"
#include "util/error.h"

enum { NO_RANK = -1, MAX_AXIS_CELLS = 10000000 };

// Cells x variables. Below this, no count of bytes comes near 2^63.
#define MAX_VALUES 1e16

// The ghosts beyond the ends of an axis: the other end's cells, the nearest cells mirrored with or
// without a change of sign, or left as they are.
typedef enum { BOUNDARY_PERIODIC, BOUNDARY_DIRICHLET, BOUNDARY_NEUMANN, BOUNDARY_OPEN } Boundary;
typedef enum { PLACEMENT_BLOCK, PLACEMENT_SHUFFLE } Placement;

// Edges and corners go straight to their neighbours, or ride with the faces, one axis at a time.
typedef enum { ROUTING_DIRECT, ROUTING_AXES, ROUTINGS } Routing;

// The global grid, and the halo that each box of it needs.
typedef struct {
    int64_t grid[AXES];
    Boundary boundary[AXES];
    int64_t depth[AXES]; // ghost layers; may be 0
    bool corners;        // edge and corner ghosts too
    bool loopback;       // a rank that is its own neighbour still sends messages
    bool folds;          // an axis that is not split may be thinner than the halo
    Routing routing;
} Domain;

typedef struct {
    Domain domain;
    int ranks;
    int process_grid[AXES];
    int64_t *cuts[AXES]; // where each box along the axis begins, and then the axis's end
    // A position is x + process_grid[x] * (y + process_grid[y] * z).
    int *rank_at, *position_of;
} Decomposition;

// Sizes along an axis differ by at most one, the larger first. Ranks take positions in order.
Decomposition decomposition_even(const Domain *domain, const int64_t process_grid[AXES]);

// From each rank's box, in global cells. They must tile the grid, with cuts that run right through.
bool decomposition_from_boxes(Decomposition *split, const Domain *domain, const Box *boxes,
                              int ranks, Error *error);
void decomposition_free(Decomposition *split);

void decomposition_coordinates(const Decomposition *split, int rank, int coordinates[AXES]);
Box decomposition_box(const Decomposition *split, int rank);                      // global cells
int decomposition_neighbour(const Decomposition *split, int rank, int direction); // or NO_RANK

// Whether ghosts along this axis, or any, travel as messages rather than being copied in place.
bool decomposition_sends_along(const Decomposition *split, int axis);
bool decomposition_sends(const Decomposition *split);

// The rounds of messages in an exchange, and the one in which faces across an axis travel. A round
// passes on cells that the earlier ones brought. Both are the same on every rank.
int decomposition_rounds(const Decomposition *split);
int decomposition_round_of(const Decomposition *split, int axis);

// Whether the halo includes the ghosts in that direction.
bool domain_has_ghosts(const Domain *domain, int direction);
