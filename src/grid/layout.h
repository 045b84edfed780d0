// Where each cell of a rank's box lies in one array. Coordinates are local: the
// owned cells start at 0 and ghosts are negative or past `size`.
//
// Rows run along x, so an x face touches one value in every row, which wastes most of each memory
// transaction. A layout may therefore keep the x ghosts in two compact edge stores, along with a
// second copy of the outermost owned columns, so that nothing strides through the main store. That
// needs the kernel's help. The edge stores add about 1% to a 512^3 box. Without them, all ghosts
// are in the main store.
#pragma once

#include "grid/decomposition.h"
#include "grid/number.h"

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

// An order of the axes and the variables, the fastest first.
enum { AXIS_VARIABLE = AXES };
typedef struct {
    uint8_t axis[AXES + 1];
} Order;

// Pairs are for the low and the high side.
typedef struct {
    int64_t size[AXES]; // of the box, in cells
    int variables, value_bytes;
    Number number;          // a value is one or several of these
    bool staggered[AXES];   // its points lie on the cells' low faces, and one more on the last face
    int width[AXES][2];     // the ghost layers to fill, beyond such a last point
    Boundary wall[AXES][2]; // BOUNDARY_PERIODIC: as the domain has it
    Order in_messages;      // the same on every rank
    int edge_copies;        // owned columns that each edge store repeats; 0: no edge stores
    int x_margin; // with ROWS_OF_SECTORS, the ghosts and padding at each end of a row; else 0
    Store store[STORES]; // edge stores run along y; their boxes are empty where unused
    int64_t elements;    // of all variables
} Layout;

Layout layout_create(const int64_t size[AXES], int depth, int edge_copies, int variables,
                     int value_bytes, Rows rows);

static inline Boundary layout_wall(const Layout *layout, const Domain *domain, int axis, int side) {
    const Boundary own = layout->wall[axis][side];
    return own == BOUNDARY_PERIODIC ? domain->boundary[axis] : own;
}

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

// The box's cells back to back: in that order, or as [variable][z][y][x].
View view_in_order(Box box, int variables, Order order);
View view_packed(Box box);
