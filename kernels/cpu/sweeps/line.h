// Kernels work a cache line at a time, in plain loops that the compiler turns into vectors.
// Includers define the type `real` first.
#pragma once

#include "cpu/runtime/stream.h"
#include "physics/stencil_math.h"

enum { LINE = CACHE_LINE / sizeof(real) };

KERNEL int64_t line_start(int64_t x) {
    return x & -(int64_t)LINE;
}

// i + 1, hidden from the optimiser. Loops over a few leftover cells would otherwise be unrolled and
// vectorised, which makes them slower and the build several times longer.
KERNEL int64_t next_scalar(int64_t i) {
    __asm__("" : "+r"(i));
    return i + 1;
}

KERNEL void update_line(Stencil stencil, real *restrict line, const real *restrict cell, int64_t dx,
                        int64_t dy, int64_t dz, real scale) {
#pragma omp simd
    for (int i = 0; i < LINE; i++)
        line[i] = stencil_update_at(stencil, cell + i, dx, dy, dz, scale);
}

// stencil_radius(), for the optimiser to see.
KERNEL int reach(Stencil stencil) {
    return stencil == STENCIL_BOX27 ? 1 : (int)stencil + 1;
}
