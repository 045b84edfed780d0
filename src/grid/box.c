#include "grid/box.h"

Box box_of_size(const int64_t size[AXES]) {
    return (Box){.high = {size[AXIS_X], size[AXIS_Y], size[AXIS_Z]}};
}

Box box_intersect(Box a, Box b) {
    for (int axis = 0; axis < AXES; axis++) {
        a.low[axis] = larger(a.low[axis], b.low[axis]);
        a.high[axis] = smaller(a.high[axis], b.high[axis]);
    }
    return a;
}

Box box_shift(Box box, const int64_t by[AXES]) {
    for (int axis = 0; axis < AXES; axis++) {
        box.low[axis] += by[axis];
        box.high[axis] += by[axis];
    }
    return box;
}

Box box_grow(Box box, int64_t cells) {
    for (int axis = 0; axis < AXES; axis++) {
        box.low[axis] -= cells;
        box.high[axis] += cells;
    }
    return box;
}

Box box_inner_layer(Box box, int direction, const int64_t depth[AXES]) {
    for (int axis = 0; axis < AXES; axis++) {
        if (direction_step(direction, axis) < 0)
            box.high[axis] = box.low[axis] + depth[axis];
        if (direction_step(direction, axis) > 0)
            box.low[axis] = box.high[axis] - depth[axis];
    }
    return box;
}

Box box_outer_layer(Box box, int direction, const int64_t depth[AXES]) {
    Box layer = box_inner_layer(box, direction, depth);
    for (int axis = 0; axis < AXES; axis++) {
        layer.low[axis] += direction_step(direction, axis) * depth[axis];
        layer.high[axis] += direction_step(direction, axis) * depth[axis];
    }
    return layer;
}

int box_subtract(Box whole, Box hole, Box parts[BOX_MAX_PARTS]) {
    hole = box_intersect(whole, hole);
    if (!box_cells(hole)) {
        parts[0] = whole;
        return box_cells(whole) > 0;
    }
    // Cutting z first leaves the parts their longest rows.
    int count = 0;
    for (int axis = AXIS_Z; axis >= AXIS_X; axis--) {
        Box below = whole, above = whole;
        below.high[axis] = whole.low[axis] = hole.low[axis];
        above.low[axis] = whole.high[axis] = hole.high[axis];
        if (box_cells(below))
            parts[count++] = below;
        if (box_cells(above))
            parts[count++] = above;
    }
    return count;
}

static void chunk_shape(Box box, int64_t most_cells, int64_t shape[AXES]) {
    for (int axis = 0; axis < AXES; axis++) {
        shape[axis] = larger(1, smaller(box_size(box, axis), most_cells));
        most_cells /= shape[axis];
    }
}

int64_t box_chunk_count(Box box, int64_t most_cells) {
    int64_t shape[AXES], count = 1;
    chunk_shape(box, most_cells, shape);
    for (int axis = 0; axis < AXES; axis++)
        count *= divide_up(box_size(box, axis), shape[axis]);
    return count;
}

Box box_chunk(Box box, int64_t most_cells, int64_t index) {
    int64_t shape[AXES];
    chunk_shape(box, most_cells, shape);
    Box chunk;
    for (int axis = 0; axis < AXES; axis++) {
        int64_t along = larger(1, divide_up(box_size(box, axis), shape[axis]));
        chunk.low[axis] = box.low[axis] + index % along * shape[axis];
        chunk.high[axis] = smaller(chunk.low[axis] + shape[axis], box.high[axis]);
        index /= along;
    }
    return chunk;
}
