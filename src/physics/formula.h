// Initial values and the checksum, cell by cell, shared by both backends. Stored results depend on
// these functions: they never change.
#pragma once

#include "device/device.h"

#include <math.h>

#ifdef __CUDACC__
#define FORMULA_FUNCTION __host__ __device__ inline
#else
#define FORMULA_FUNCTION static inline
#endif

// The SplitMix64 generator's output for a state.
FORMULA_FUNCTION uint64_t formula_mix(uint64_t state) {
    state += 0x9E3779B97F4A7C15U;
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9U;
    state = (state ^ state >> 27) * 0x94D049BB133111EBU;
    return state ^ state >> 31;
}

// Of a local cell, in the global [variable][z][y][x] array.
FORMULA_FUNCTION uint64_t formula_position(const Formula *formula, int64_t x, int64_t y,
                                           int64_t z) {
    const int64_t *grid = formula->grid, *corner = formula->corner;
    const int64_t plane = formula->variable * grid[AXIS_Z] + corner[AXIS_Z] + z;
    const int64_t row = plane * grid[AXIS_Y] + corner[AXIS_Y] + y;
    return (uint64_t)(row * grid[AXIS_X] + corner[AXIS_X] + x);
}

// `bits` is the value's IEEE pattern, zero-extended in single precision.
FORMULA_FUNCTION uint64_t formula_cell_hash(uint64_t position, uint64_t bits) {
    return formula_mix(formula_mix(position) ^ bits);
}

// Always in double; a single-precision field rounds the result. Random values are in [-1, 1).
FORMULA_FUNCTION double formula_value(const Formula *formula, const int64_t size[AXES], int64_t x,
                                      int64_t y, int64_t z) {
    if (formula->random) {
        const uint64_t state = formula_mix(formula->seed) + formula_position(formula, x, y, z);
        return (double)(formula_mix(state) >> 11) * 0x1p-52 - 1;
    }
    double sum = 0;
    for (int term = 0; term < formula->terms; term++) {
        const double row = formula->amplitude[term] *
                           formula->table[AXIS_Z][term * size[AXIS_Z] + z] *
                           formula->table[AXIS_Y][term * size[AXIS_Y] + y];
        sum += row * formula->table[AXIS_X][term * size[AXIS_X] + x];
    }
    return sum;
}
