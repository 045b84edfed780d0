// Initial values and the checksum, cell by cell, shared by both backends. Stored results depend on
// these functions: they never change.
#pragma once

#include "grid/box.h"

#include <math.h>

enum { MAX_TERMS = 3 };

// A field as a function of global position. Tables are in host memory.
typedef struct {
    int64_t grid[AXES], corner[AXES]; // the global size, and this rank's first cell
    int variable;
    bool random;
    uint64_t seed;
    int terms; // otherwise, the sum over terms of amplitude * table[x] * table[y] * table[z]
    double amplitude[MAX_TERMS];
    const double *table[AXES]; // [terms][the layout's size on that axis]
} Formula;

// Of a local cell, in the global [variable][z][y][x] array.
HOST_AND_DEVICE uint64_t formula_position(const Formula *formula, int64_t x, int64_t y, int64_t z) {
    const int64_t *grid = formula->grid, *corner = formula->corner;
    const int64_t plane = formula->variable * grid[AXIS_Z] + corner[AXIS_Z] + z;
    const int64_t row = plane * grid[AXIS_Y] + corner[AXIS_Y] + y;
    return (uint64_t)(row * grid[AXIS_X] + corner[AXIS_X] + x);
}

// `bits` is the value's IEEE pattern, zero-extended in single precision.
HOST_AND_DEVICE uint64_t formula_cell_hash(uint64_t position, uint64_t bits) {
    return splitmix64(splitmix64(position) ^ bits);
}

// Always in double; a single-precision field rounds the result. Random values are in [-1, 1).
HOST_AND_DEVICE double formula_value(const Formula *formula, const int64_t size[AXES], int64_t x,
                                     int64_t y, int64_t z) {
    if (formula->random) {
        const uint64_t state = splitmix64(formula->seed) + formula_position(formula, x, y, z);
        return (double)(splitmix64(state) >> 11) * 0x1p-52 - 1;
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
