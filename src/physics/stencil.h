// What the host knows of each stencil. The kernels' arithmetic is in src/physics/stencil_math.h.
#pragma once

#include <stddef.h>

typedef enum {
    STENCIL_STAR7,
    STENCIL_STAR13,
    STENCIL_STAR19,
    STENCIL_STAR25,
    STENCIL_BOX27,
    STENCIL_COUNT
} Stencil;

typedef enum { PRECISION_DOUBLE, PRECISION_SINGLE } Precision;

enum { MAX_RADIUS = 4, MAX_FUSE = 4, MAX_DEPTH = 16, MAX_VARIABLES = 64 };

static inline size_t precision_bytes(Precision precision) {
    return precision == PRECISION_DOUBLE ? sizeof(double) : sizeof(float);
}

int stencil_radius(Stencil stencil);

// What L multiplies a mode by, for its phase advance per cell along each axis, in radians.
double stencil_eigenvalue(Stencil stencil, const double angle[3]);

// The largest alpha at which no mode grows.
double stencil_alpha_limit(Stencil stencil);
