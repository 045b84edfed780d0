// What the tests of boxes, layouts and plans share.
#pragma once

#include "grid/box.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

// The box's cell with this number, in [z][y][x] order, as a box of its own.
static inline Box box_cell(Box box, int64_t number) {
    Box cell;
    for (int axis = 0; axis < AXES; axis++) {
        const int64_t size = larger(1, box_size(box, axis));
        cell.low[axis] = box.low[axis] + number % size;
        cell.high[axis] = cell.low[axis] + 1;
        number /= size;
    }
    return cell;
}

static inline int boxes_holding(const Box *boxes, int count, Box cell) {
    int holding = 0;
    for (int i = 0; i < count; i++)
        holding += box_cells(box_intersect(boxes[i], cell)) > 0;
    return holding;
}
