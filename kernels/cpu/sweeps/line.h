// Kernels work a cache line at a time, in plain loops that the compiler turns into vectors.
// Includers define the type `real` first.
#pragma once

#include "cpu/runtime/stream.h"
#include "cpu/sweeps/kernels.h"
#include "physics/update.h"

enum { LINE = CACHE_LINE / sizeof(real) };

// For a loop whose count is a constant once its kernel is inlined. Clang takes a number literally.
#ifdef __clang__
#define UNROLLED _Pragma("unroll")
#else
#define UNROLLED _Pragma("GCC unroll 27")
#endif

KERNEL int64_t line_start(int64_t x) {
    return x & -(int64_t)LINE;
}

// i + 1, hidden from the optimiser. Loops over a few leftover cells would otherwise be unrolled and
// vectorised, which makes them slower and the build several times longer.
KERNEL int64_t next_scalar(int64_t i) {
    __asm__("" : "+r"(i));
    return i + 1;
}

// A cell's neighbours can be gathered into a small cube, which the compiler keeps in registers.
enum { CUBE_DY = 2 * MAX_RADIUS + 1, CUBE_DZ = CUBE_DY * CUBE_DY, CUBE = CUBE_DZ * CUBE_DY };

KERNEL void gather(Stencil stencil, real *centre, const real *cell, int64_t dx, int64_t dy,
                   int64_t dz) {
    if (stencil_spec(stencil).shape == SHAPE_BOX) {
        UNROLLED
        for (int direction = 0; direction < DIRECTIONS; direction++) {
            const int i = direction_step(direction, AXIS_X), j = direction_step(direction, AXIS_Y),
                      k = direction_step(direction, AXIS_Z);
            centre[i + j * CUBE_DY + k * CUBE_DZ] = cell[i * dx + j * dy + k * dz];
        }
    } else {
        const int64_t radius = stencil_radius(stencil);
        UNROLLED
        for (int64_t k = -radius; k <= radius; k++) {
            centre[k] = cell[k * dx];
            centre[k * CUBE_DY] = cell[k * dy];
            centre[k * CUBE_DZ] = cell[k * dz];
        }
    }
}

// A wide star loops over its radius. GCC unrolls that in time to make vectors of a line only if the
// strides are constants, as the cube's are.
KERNEL real update_cell(Scheme scheme, const real *cell, int64_t dx, int64_t dy, int64_t dz,
                        real scale) {
    if (stencil_radius(scheme.stencil) == 1)
        return update_at(scheme, cell, dx, dy, dz, scale);
    real cube[CUBE], *centre = cube + CUBE / 2;
    gather(scheme.stencil, centre, cell, dx, dy, dz);
    return update_at(scheme, centre, 1, CUBE_DY, CUBE_DZ, scale);
}

KERNEL void update_line(Scheme scheme, real *restrict line, const real *restrict cell, int64_t dx,
                        int64_t dy, int64_t dz, real scale) {
#pragma omp simd
    for (int i = 0; i < LINE; i++)
        line[i] = update_cell(scheme, cell + i, dx, dy, dz, scale);
}

// A run of a face's cells, straight into a message.
KERNEL void update_run(Scheme scheme, const Move *move, real *to, const real *from, int64_t count) {
    const int64_t from_step = move->loop[0].from, to_step = move->loop[0].to;
    const int64_t dx = move->neighbour[AXIS_X], dy = move->neighbour[AXIS_Y],
                  dz = move->neighbour[AXIS_Z];
    const real scale = (real)move->scale;
    int64_t i = 0;
    if (from_step == 1 && to_step == 1 && !move->negate)
        for (; i + LINE <= count; i += LINE)
            update_line(scheme, to + i, from + i, dx, dy, dz, scale);
    for (; i < count; i = next_scalar(i)) {
        const real value = update_at(scheme, from + i * from_step, dx, dy, dz, scale);
        to[i * to_step] = move->negate ? -value : value;
    }
}
