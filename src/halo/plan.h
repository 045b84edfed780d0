// The halo plan: one rank's messages and all the work around them, as data. Needs no MPI.
#pragma once

#include "device/device.h"
#include "grid/decomposition.h"

// A set of directions, bit by bit.
typedef uint32_t Directions;

// NOLINTBEGIN(bugprone-macro-parentheses): `direction` is a name to declare
#define FOR_EACH_DIRECTION(direction, set)                                                         \
    for (int direction = 0; (direction) < DIRECTIONS; (direction)++)                               \
        if ((set) >> (direction)&1)
// NOLINTEND(bugprone-macro-parentheses)

// What goes to, and comes from, the neighbour in one direction. The tag is the direction of travel.
typedef struct {
    int peer;
    Box send, receive;
    size_t bytes; // of all variables, each way
} Neighbour;

typedef struct {
    int count;
    Piece *piece;
} Pieces;

// Copies the same cells from one view to another.
Piece piece_between(Box cells, int from_buffer, View from, int to_buffer, View to);
void pieces_append(Pieces *list, const Pieces *more);

typedef struct {
    Box box; // in global cells
    Layout layout;
    size_t value_bytes;
    Directions ghosts;   // the 6 or 26 ghost regions that the stencil reads
    Directions messages; // the directions that have a neighbour
    Neighbour neighbour[DIRECTIONS];
    size_t message_bytes; // their sum

    // These pack each message from the new time level, or compute it from the old one.
    Pieces pack[DIRECTIONS], update_and_pack[DIRECTIONS];
    Pieces unpack;       // messages to ghosts, also mirrored at a wall or wrapped around
    Pieces local_ghosts; // the ghosts that no message fills
    Pieces edge_copies;  // main store to edge stores, for a field that was just loaded
} HaloPlan;

HaloPlan *plan_create(const Config *config, const Decomposition *split, int rank);
void plan_free(HaloPlan *plan);

// One exchange's worth of steps, as sweeps that alternate between the two time levels.
typedef struct {
    int count;
    Sweep boundary[MAX_FUSE], bulk[MAX_FUSE];
} Passes;

// `thickness` is from Backend.fuses, for a single pass; NULL for a pass per step.
Passes plan_passes(const HaloPlan *plan, int radius, int steps, const int64_t *thickness);
