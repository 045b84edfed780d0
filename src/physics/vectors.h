// Passes over whole arrays that need no neighbour: the vector updates and dot products of conjugate
// gradients, and the norms of the other equations. vector_math.h has their arithmetic.
//
// A pass that writes goes over the ghosts and edge stores too. Their values then stay equal to
// their owners' with no message, and the engine's exchange of the stencil's result is the only one.
#pragma once

#include "grid/layout.h"
#include "physics/equation.h"
#include "physics/sum.h"

// Arrays of one layout. NEW and OLD are the engine's time levels. Between two iterations NEW is the
// stencil's next operand, p or w; after the stencil, OLD is that operand and NEW its product.
// An output stores the first of them in this order: up to NEW, or up to Z for the pipelined method.
enum {
    VECTOR_U,
    VECTOR_R,
    VECTOR_NEW,
    VECTOR_P, // the pipelined method's p, A p and A A p
    VECTOR_S,
    VECTOR_Z,
    VECTOR_F,
    VECTOR_OLD,
    VECTORS
};

// Name, whether it writes, and how many sums it makes.
#define FOR_EACH_VECTOR_PASS(ROW)                                                                  \
    ROW(PASS_LARGEST, false, 1)                                                                    \
    ROW(PASS_ENERGY, false, 2)                                                                     \
    ROW(PASS_TRUE_RESIDUAL, false, 2)                                                              \
    ROW(PASS_REFRESH, true, 0)                                                                     \
    ROW(PASS_CURVATURE, false, 1)                                                                  \
    ROW(PASS_RESIDUAL, true, 1)                                                                    \
    ROW(PASS_DIRECTION, true, 0)                                                                   \
    ROW(PASS_PIPELINE_START, true, 2)                                                              \
    ROW(PASS_PIPELINE, true, 2)

#define PASS_ID(id, ...) id,
typedef enum { FOR_EACH_VECTOR_PASS(PASS_ID) PASS_COUNT } VectorPass;

enum { MAX_SUMS = 2 };

// A second-order equation's weights, which all variables share. Uniform ones are a single row, with
// strides of 0 along y and z.
typedef struct {
    const void *origin; // the weight of cell (0, 0, 0)
    int64_t row, plane;
} Weights;

typedef struct {
    VectorPass pass;
    Stencil stencil;
    Layout layout;
    void *vector[VECTORS];
    Weights weights;
    double alpha, beta;
    Sum (*sums)[MAX_SUMS]; // device memory, for each of vector_parts()
} VectorJob;

// A pass sees each variable as rows of the main store's length, on through the edge stores.
typedef struct {
    int64_t begin, owned_end, end; // elements; the owned cells, if any, come first
    int64_t to_weight;             // from an owned cell's element to its weight
} VectorRow;

HOST_AND_DEVICE int64_t vector_rows_before_origin(const View *view) {
    return (view->origin + view->stride[AXIS_Y] - 1) / view->stride[AXIS_Y];
}

HOST_AND_DEVICE int64_t vector_rows_per_variable(const View *view) {
    const int64_t row = view->stride[AXIS_Y];
    return vector_rows_before_origin(view) + (view->variable_stride - view->origin + row - 1) / row;
}

HOST_AND_DEVICE int64_t vector_rows(const Layout *layout) {
    return layout->variables * vector_rows_per_variable(&layout->store[STORE_MAIN].view);
}

HOST_AND_DEVICE VectorRow vector_row(const VectorJob *job, int64_t number) {
    const View *view = &job->layout.store[STORE_MAIN].view;
    const int64_t *size = job->layout.size, length = view->stride[AXIS_Y];
    const int64_t rows = vector_rows_per_variable(view), in_plane = view->stride[AXIS_Z] / length;
    const int64_t first = number / rows * view->variable_stride,
                  last = first + view->variable_stride;
    const int64_t row = number % rows - vector_rows_before_origin(view);
    const int64_t start = first + view->origin + row * length, y = row % in_plane,
                  z = row / in_plane;
    const int64_t begin = start < first ? first : start;
    const bool owned = row >= 0 && y < size[AXIS_Y] && z < size[AXIS_Z];
    const VectorRow result = {begin, owned ? begin + size[AXIS_X] : begin,
                              start + length < last ? start + length : last,
                              y * job->weights.row + z * job->weights.plane - begin};
    return result;
}

// The rows are shared equally among this many parts: blocks on a GPU, and units of work on the CPU.
static inline int vector_parts(const Layout *layout) {
    enum { FEWEST_ELEMENTS = 2048, MOST_PARTS = 2048 };
    return (int)smaller(divide_up(layout->elements, FEWEST_ELEMENTS), MOST_PARTS);
}
