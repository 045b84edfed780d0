// Passes over whole arrays that need no neighbour: the vector updates and dot products of conjugate
// gradients, and the norms of the other equations. vector_math.h has their arithmetic.
//
// A pass that writes goes over the ghosts and edge stores too. Their values then stay equal to
// their owners' with no message, and the engine's exchange of the stencil's result is the only one.
#pragma once

#include "grid/layout.h"
#include "physics/accumulator.h"
#include "physics/equation.h"

// Arrays of one layout. NEW and OLD are the engine's time levels. Between two iterations NEW is the
// stencil's next operand, p or w; after the stencil, OLD is that operand and NEW its product.
// An output stores the first of them in this order: up to NEW, or up to Z for the pipelined method.
enum {
    VECTOR_U,
    VECTOR_R,
    VECTOR_NEW,
    VECTOR_P, // the pipelined method's p, A p and A A p; multigrid has the first
    VECTOR_S,
    VECTOR_Z,
    VECTOR_F,
    VECTOR_KEPT, // an earlier u, while the residual is higher than it was
    VECTOR_OLD,
    VECTOR_SPARE, // see EngineOptions
    VECTORS
};

// Sets of them.
enum {
    WITH_U = 1 << VECTOR_U,
    WITH_R = 1 << VECTOR_R,
    WITH_P = 1 << VECTOR_P,
    WITH_KEPT = 1 << VECTOR_KEPT,
    WITH_F = 1 << VECTOR_F,
    WITH_NEW = 1 << VECTOR_NEW,
    WITH_OLD = 1 << VECTOR_OLD,
    WITH_PIPELINE = (2 << VECTOR_Z) - 1 // all up to Z
};

// Name, the vectors that it reads and writes, and how many sums it makes. vector_math.h has the
// rest.
#define FOR_EACH_VECTOR_PASS(ROW)                                                                  \
    ROW(PASS_MOMENTS, WITH_NEW, 0, 2)                                                              \
    ROW(PASS_SUBTRACT, WITH_NEW, WITH_NEW, 0)                                                      \
    ROW(PASS_SKETCH, WITH_NEW, 0, 2)                                                               \
    ROW(PASS_ENERGY, WITH_NEW | WITH_OLD, 0, 2)                                                    \
    ROW(PASS_TRUE_RESIDUAL, WITH_F | WITH_OLD | WITH_R, 0, 2)                                      \
    ROW(PASS_NORM, WITH_U, 0, 1)                                                                   \
    ROW(PASS_REFRESH, WITH_F | WITH_OLD | WITH_R, WITH_NEW | WITH_OLD | WITH_R, 0)                 \
    ROW(PASS_RESIDUAL, WITH_NEW | WITH_R, WITH_R, 1)                                               \
    ROW(PASS_DIRECTION, WITH_OLD | WITH_U | WITH_R, WITH_U | WITH_NEW | WITH_KEPT, 0)              \
    ROW(PASS_PIPELINE_START, WITH_OLD | WITH_R, WITH_NEW, 2)                                       \
    ROW(PASS_PIPELINE, WITH_PIPELINE | WITH_OLD, WITH_PIPELINE | WITH_KEPT, 2)                     \
    ROW(PASS_SEARCH, WITH_NEW | WITH_P, WITH_NEW | WITH_P, 0)                                      \
    ROW(PASS_ADVANCE, WITH_U | WITH_P, WITH_U | WITH_KEPT, 0)                                      \
    ROW(PASS_FINE_START, WITH_R, WITH_NEW, 0)                                                      \
    ROW(PASS_COARSE_START, WITH_NEW, WITH_NEW | WITH_R, 0)                                         \
    ROW(PASS_SMOOTH, WITH_NEW | WITH_OLD | WITH_R, WITH_NEW, 0)                                    \
    ROW(PASS_LAST_SMOOTH, WITH_NEW | WITH_OLD | WITH_R, WITH_NEW, 2)                               \
    ROW(PASS_RESTRICT, 0, WITH_NEW, 0)

#define PASS_ID(id, ...) id,
typedef enum { FOR_EACH_VECTOR_PASS(PASS_ID) PASS_COUNT } VectorPass;

enum { MAX_SUMS = 2, SUM_COPIES = 16 };

// Where kernels add their sums. Threads spread over the copies, so that they seldom meet at one.
typedef struct {
    Accumulator copy[SUM_COPIES][MAX_SUMS];
} Sums;

// A second-order equation's weights, which all variables share. Uniform ones are a single row, with
// strides of 0 along y and z.
typedef struct {
    const void *origin; // the weight of cell (0, 0, 0)
    int64_t row, plane;
} Weights;

typedef struct {
    double alpha, beta, last_alpha;
    bool keeps;  // a pass writes KEPT only then, which is seldom
    bool halted; // the iteration has ended, so the pass writes nothing else
} Factors;

typedef struct {
    VectorPass pass;
    Stencil stencil;
    Layout layout;
    void *vector[VECTORS];
    // A restriction reads R, NEW and OLD of the finer level. Its `weights` has that level's
    // strides, and these point at its cell (0, 0, 0).
    const void *finer_r, *finer_product, *finer_e;
    Weights weights;
    Factors factors;
    const Factors *decided; // device memory; unless it is NULL, it stands in for `factors`
    Sums *sums;             // device memory
} VectorJob;

// A pass sees each variable as rows of the main store's length, on through the edge stores. Each
// begins and ends on a multiple of 16 bytes. A pass that writes takes whole rows, ghosts and all.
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
