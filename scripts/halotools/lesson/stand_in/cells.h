// The arithmetic of one cell. The GPU's kernels and halolesson's stand-ins both compile it.
#pragma once

#include <math.h>

#include "lesson.h"

#ifdef __CUDACC__
#define CELL_FUNCTION static inline __device__
#else
#define CELL_FUNCTION static inline
#endif

#define ALPHA 0.01
#define TWO_PI 6.283185307179586

// Along each axis, cells 1 to edge are owned, and 0 and edge + 1 are ghosts.
CELL_FUNCTION long cell_at(int edge, int x, int y, int z) {
    return ((long)z * (edge + 2) + y) * (edge + 2) + x;
}

// Where element i of a buffer of faces lies in the field. Depth 0 is the ghosts, and 1 the face.
CELL_FUNCTION long face_cell(int edge, int i, int depth) {
    int a = 1 + i % edge, b = 1 + i / edge % edge, face = i / (edge * edge);
    int layer = face % 2 ? edge + 1 - depth : depth;
    if (face < 2)
        return cell_at(edge, layer, a, b);
    return face < 4 ? cell_at(edge, a, layer, b) : cell_at(edge, a, b, layer);
}

// One step of diffusion.
CELL_FUNCTION double new_value(int edge, const double *u, long i) {
    long row = edge + 2, plane = row * row;
    double around = u[i - 1] + u[i + 1] + u[i - row] + u[i + row] + u[i - plane] + u[i + plane];
    return u[i] + ALPHA * (around - 6 * u[i]);
}

// The field starts as one sine wave across all ranks. A step only makes such a wave smaller.
CELL_FUNCTION double exact_value(Box box, int x, int y, int z, int steps) {
    int cell[3] = {x, y, z};
    double phase = 0, loss = 0;
    for (int axis = 0; axis < 3; axis++) {
        double angle = TWO_PI / (box.edge * box.ranks[axis]);
        phase += angle * (box.edge * box.place[axis] + cell[axis]);
        loss += 2 * ALPHA * (1 - cos(angle));
    }
    return exp(steps * log1p(-loss)) * sin(phase);
}

CELL_FUNCTION double error_at(Box box, const double *u, int x, int y, int z) {
    double error = fabs(u[cell_at(box.edge, x, y, z)] - exact_value(box, x, y, z, box.steps));
    return isnan(error) ? INFINITY : error;
}
