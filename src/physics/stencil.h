// The table of stencils. Each is a discrete Laplacian L; stencil_math.h applies it.
#pragma once

#include "util/integers.h"

#include <stddef.h>

enum { MAX_RADIUS = 4 };

// A star's weights go by distance along an axis, from the centre out. A box has radius 1, and its
// weights are those of the centre, faces, edges and corners.
typedef enum { SHAPE_STAR, SHAPE_BOX } Shape;

// Name, shape, radius, and whole weights over a divisor, which are exact in either precision.
// `extra` is passed on to each ROW.
#define FOR_EACH_STENCIL(ROW, extra)                                                               \
    ROW(extra, STENCIL_STAR7, "star7", SHAPE_STAR, 1, 1, {-6, 1})                                  \
    ROW(extra, STENCIL_STAR13, "star13", SHAPE_STAR, 2, 12, {-90, 16, -1})                         \
    ROW(extra, STENCIL_STAR19, "star19", SHAPE_STAR, 3, 180, {-1470, 270, -27, 2})                 \
    ROW(extra, STENCIL_STAR25, "star25", SHAPE_STAR, 4, 5040, {-43050, 8064, -1008, 128, -9})      \
    ROW(extra, STENCIL_BOX27, "box27", SHAPE_BOX, 1, 30, {-128, 14, 3, 1})

#define STENCIL_ID(extra, id, ...) id,
#define STENCIL_NAME(extra, id, name, ...) name,
#define STENCIL_SPEC(extra, id, name, ...) {__VA_ARGS__},

typedef enum { FOR_EACH_STENCIL(STENCIL_ID, ) STENCIL_COUNT } Stencil;

static const char *const STENCIL_NAMES[] = {FOR_EACH_STENCIL(STENCIL_NAME, ) NULL};

typedef struct {
    Shape shape;
    int radius, divisor, weight[MAX_RADIUS + 1];
} StencilSpec;

// Inline, so that a kernel which is compiled for one stencil sees constants.
#ifdef __CUDACC__
__host__ __device__ constexpr StencilSpec stencil_spec(Stencil stencil) {
    constexpr StencilSpec table[] = {FOR_EACH_STENCIL(STENCIL_SPEC, )};
#else
static inline StencilSpec stencil_spec(Stencil stencil) {
    static const StencilSpec table[] = {FOR_EACH_STENCIL(STENCIL_SPEC, )};
#endif
    return table[stencil];
}

static inline int stencil_radius(Stencil stencil) {
    return stencil_spec(stencil).radius;
}

// What turns the weighted sum into alpha x L.
static inline double stencil_scale(Stencil stencil, double alpha) {
    return alpha / stencil_spec(stencil).divisor;
}

// What L multiplies a mode by, for its phase advance per cell along each axis, in radians.
double stencil_eigenvalue(Stencil stencil, const double angle[3]);

// The largest magnitude of any eigenvalue, which is the checkerboard's.
double stencil_norm(Stencil stencil);
