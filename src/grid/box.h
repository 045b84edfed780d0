// Boxes of cells, and the 27 directions from a box to itself and its neighbours.
#pragma once

#include "util/integers.h"

#include <stdbool.h>

enum { AXIS_X, AXIS_Y, AXIS_Z, AXES };

// Cells with low <= index < high on every axis.
typedef struct {
    int64_t low[AXES], high[AXES];
} Box;

// Direction (x, y, z), each -1, 0 or 1, has the number (x + 1) + 3 (y + 1) + 9 (z + 1).
enum { DIRECTIONS = 27, DIRECTION_SELF = 13 };

// A set of directions, bit by bit.
typedef uint32_t Directions;

// The lowest in the set from `first` on, or DIRECTIONS.
static inline int direction_from(Directions set, int first) {
    return first + __builtin_ctz((set | 1U << DIRECTIONS) >> first);
}

// NOLINTBEGIN(bugprone-macro-parentheses): `direction` is a name to declare
#define FOR_EACH_DIRECTION(direction, set)                                                         \
    for (int direction = direction_from(set, 0); (direction) < DIRECTIONS;                         \
         (direction) = direction_from(set, (direction) + 1))
// NOLINTEND(bugprone-macro-parentheses)

static inline int direction_step(int direction, int axis) {
    return direction / (axis == AXIS_X ? 1 : axis == AXIS_Y ? 3 : 9) % 3 - 1;
}

static inline int direction_of(const int step[AXES]) {
    return DIRECTION_SELF + step[AXIS_X] + 3 * step[AXIS_Y] + 9 * step[AXIS_Z];
}

static inline int direction_of_face(int axis, int step) {
    int steps[AXES] = {0};
    steps[axis] = step;
    return direction_of(steps);
}

static inline int direction_opposite(int direction) {
    return DIRECTIONS - 1 - direction;
}

// 1 for a face, 2 for an edge, 3 for a corner.
static inline int direction_axes(int direction) {
    return (direction_step(direction, AXIS_X) != 0) + (direction_step(direction, AXIS_Y) != 0) +
           (direction_step(direction, AXIS_Z) != 0);
}

// The first axis that a direction steps along.
static inline int direction_first_axis(int direction) {
    return direction_step(direction, AXIS_X)   ? AXIS_X
           : direction_step(direction, AXIS_Y) ? AXIS_Y
                                               : AXIS_Z;
}

static inline int64_t box_size(Box box, int axis) {
    return box.high[axis] > box.low[axis] ? box.high[axis] - box.low[axis] : 0;
}

static inline int64_t box_cells(Box box) {
    return box_size(box, AXIS_X) * box_size(box, AXIS_Y) * box_size(box, AXIS_Z);
}

static inline int64_t longest_edge(const int64_t size[AXES]) {
    return larger(size[AXIS_X], larger(size[AXIS_Y], size[AXIS_Z]));
}

Box box_of_size(const int64_t size[AXES]);
Box box_intersect(Box a, Box b);
Box box_grow(Box box, int64_t cells);
Box box_shift(Box box, const int64_t by[AXES]);

// The layer `depth` thick just inside, or just outside, the box in a direction.
Box box_inner_layer(Box box, int direction, const int64_t depth[AXES]);
Box box_outer_layer(Box box, int direction, const int64_t depth[AXES]);

// What remains of `whole` without `hole`, as disjoint boxes. Returns how many.
enum { BOX_MAX_PARTS = 6 };
int box_subtract(Box whole, Box hole, Box parts[BOX_MAX_PARTS]);

// Cuts a box into runs of at most `most_cells` that are contiguous in [z][y][x] order.
int64_t box_chunk_count(Box box, int64_t most_cells);
Box box_chunk(Box box, int64_t most_cells, int64_t index);
