// Where each cell of a rank's box lies in one array. Coordinates are local: the
// owned cells start at 0 and ghosts are negative or past `size`.
//
// Rows run along x, so an x face touches one value in every row, which wastes most of each memory
// transaction. A layout may therefore keep the x ghosts in two compact edge stores, along with a
// second copy of the outermost owned columns, so that nothing strides through the main store. That
// needs the kernel's help. The edge stores add about 1% to a 512^3 box. Without them, all ghosts
// are in the main store.
#pragma once

#include "grid/box.h"

#include <stddef.h>

// Cell (x, y, z) of variable v is element
// origin + x * stride[0] + y * stride[1] + z * stride[2] + v * variable_stride.
typedef struct {
    int64_t origin, stride[AXES], variable_stride;
} View;

typedef struct {
    Box cells;
    View view;
} Store;

enum { STORE_MAIN, STORE_LOW_EDGE, STORE_HIGH_EDGE, STORES };

// How the main store's rows are padded. A GPU must read a 32-byte sector before it writes part of
// one.
typedef enum {
    ROWS_OF_LINES,        // x = 0 starts a 128-byte line, in all rows at least that long
    ROWS_SHARING_SECTORS, // the same, but thin x ghosts share their sector with the next row's
    ROWS_OF_SECTORS,      // the x ghosts have whole sectors, for a kernel that stores faces
} Rows;

// In the main store of layout_create(), x = 0 is 16-byte aligned. Kernels work in
// whole patches, so they may read up to LAYOUT_SLACK elements past either end of a row, and
// LAYOUT_SLACK_ROWS past the last row; those values mean nothing.
enum { LAYOUT_SLACK = 32, LAYOUT_SLACK_ROWS = 4 };

typedef struct {
    int64_t size[AXES];
    int variables, value_bytes;
    int edge_copies; // owned columns that each edge store repeats; 0: no edge stores
    int x_margin;    // with ROWS_OF_SECTORS, the ghosts and padding at each end of a row; else 0
    Store store[STORES]; // edge stores run along y; their boxes are empty where unused
    int64_t elements;    // of all variables
} Layout;

Layout layout_create(const int64_t size[AXES], int depth, int edge_copies, int variables,
                     int value_bytes, Rows rows);

static inline size_t layout_bytes(const Layout *layout) {
    return (size_t)layout->elements * (size_t)layout->value_bytes;
}

HOST_AND_DEVICE int64_t view_index(const View *view, int64_t x, int64_t y, int64_t z) {
    return view->origin + x * view->stride[AXIS_X] + y * view->stride[AXIS_Y] +
           z * view->stride[AXIS_Z];
}

// The same memory, with the box's first cell at (0, 0, 0).
static inline View view_starting_at(View view, Box box) {
    view.origin = view_index(&view, box.low[AXIS_X], box.low[AXIS_Y], box.low[AXIS_Z]);
    return view;
}

// The box's cells back to back, as [variable][z][y][x], or as [variable][x][z][y] `along_y`.
View view_packed(Box box, bool along_y);
