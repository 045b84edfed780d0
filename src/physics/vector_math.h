// One element of each pass in vectors.h, for both backends. C includers define the type `real`
// first.
#pragma once

#include "physics/update.h"
#include "physics/vectors.h"

#include <string.h>

#define V(name) values[VECTOR_##name]

typedef struct {
    double first, second;
} Terms;

// In double, which is exact for single precision.
POINTWISE Terms products(real a, real b, real c, real d) {
    const Terms terms = {(double)a * b, (double)c * d};
    return terms;
}

// In double: a smooth field's sum is far smaller than its terms, and single precision would lose
// it.
POINTWISE double wide_stencil_sum(Stencil stencil, const real *cell, const int64_t stride[AXES]) {
    const StencilSpec spec = stencil_spec(stencil);
    double sum = 0;
    for (int i = 0; spec.shape == SHAPE_BOX && i < DIRECTIONS; i++) {
        const int x = i % 3 - 1, y = i / 3 % 3 - 1, z = i / 9 - 1;
        sum += spec.weight[x * x + y * y + z * z] *
               ((double)cell[x + y * stride[AXIS_Y] + z * stride[AXIS_Z]] - *cell);
    }
    for (int k = 1; spec.shape == SHAPE_STAR && k <= spec.radius; k++)
        for (int axis = 0; axis < AXES; axis++)
            sum += spec.weight[k] *
                   ((double)cell[-k * stride[axis]] + cell[k * stride[axis]] - 2.0 * *cell);
    return sum;
}

// The leapfrog step conserves the first sum. The second bounds what rounding does to it.
POINTWISE Terms energy_terms(const VectorJob *job, const real *values, int64_t i, real weight) {
    const real *cell = (const real *)job->vector[VECTOR_NEW] + i;
    const int64_t *stride = job->layout.store[STORE_MAIN].view.stride;
    const double u = V(NEW), previous = V(OLD),
                 force = wide_stencil_sum(job->stencil, cell, stride);
    const Terms terms = {(u - previous) * (u - previous) / weight - previous * force,
                         u * u / weight};
    return terms;
}

// A square times two random numbers in [-1, 1) that depend only on it and the seed. Equal
// squares add up in step, and others cancel (Alon, Matias and Szegedy).
HOST_AND_DEVICE Terms sketch_terms(double square, double seed) {
    uint64_t bits = 0;
    memcpy(&bits, &square, sizeof bits);
    bits = splitmix64(bits ^ (uint64_t)seed << 56);
    const Terms terms = {square * (int32_t)bits * 0x1p-31,
                         square * (int32_t)(bits >> 32) * 0x1p-31};
    return terms;
}

// Ghysels and Vanroose's recurrences, which keep w = A r, s = A p and z = A s. NEW is A w.
POINTWISE Terms pipeline_terms(real *values, real alpha, real beta) {
    const real z = fma(beta, V(Z), V(NEW)), s = fma(beta, V(S), V(OLD)), p = fma(beta, V(P), V(R));
    const real u = fma(alpha, p, V(U)), r = fma(-alpha, s, V(R)), w = fma(-alpha, z, V(OLD));
    V(Z) = z, V(S) = s, V(P) = p, V(U) = u, V(R) = r, V(NEW) = w;
    return products(r, r, w, r);
}

// The finer level's residual in 2 x 2 x 2 cells. Their mean is times 4, as the cells are twice as
// wide. `first` is the first of them.
POINTWISE real restricted_residual(const VectorJob *job, int64_t first, real shift) {
    real sum = 0;
    for (int corner = 0; corner < 8; corner++) {
        const int64_t i = first + (corner & 1) + (corner >> 1 & 1) * job->weights.row +
                          (corner >> 2) * job->weights.plane;
        const real residual =
            ((const real *)job->finer_r)[i] - ((const real *)job->finer_product)[i];
        sum += shift != 0 ? fma(-shift, ((const real *)job->finer_e)[i], residual) : residual;
    }
    return sum / 2;
}

// Updates the `values` that the vectors have at element `i`, and returns what it adds to the sums.
POINTWISE Terms vector_update(VectorPass pass, const VectorJob *job, const Factors *factors,
                              real *values, int64_t i, int64_t to_weight, bool owned) {
    const real none = 0, alpha = (real)factors->alpha, beta = (real)factors->beta;
    switch (pass) {
    case PASS_MOMENTS:
        return products(V(NEW), (real)1, V(NEW), V(NEW));
    case PASS_SUBTRACT:
        V(NEW) -= alpha;
        break;
    case PASS_SKETCH:
        return sketch_terms((double)V(NEW) * V(NEW), factors->alpha);
    case PASS_ENERGY:
        return energy_terms(job, values, i, ((const real *)job->weights.origin)[i + to_weight]);
    case PASS_TRUE_RESIDUAL: { // OLD is A u. The second sum is the distance from the updated r.
        const real r = V(F) - V(OLD), gap = r - V(R);
        return products(r, r, gap, gap);
    }
    case PASS_NORM:
        return products(V(U), V(U), none, none);
    case PASS_REFRESH: { // OLD is A u, and then the updated r, whose ghosts can be checked
        const real r = V(F) - V(OLD);
        V(OLD) = V(R);
        V(NEW) = V(R) = r;
        break;
    }
    case PASS_RESIDUAL: {
        const real r = V(R) = fma(-alpha, V(NEW), V(R));
        return products(r, r, none, none);
    }
    case PASS_DIRECTION: { // u waits for this pass, which reads p anyway
        const real u = fma(alpha, V(OLD), V(U)), p = fma(beta, V(OLD), V(R));
        V(KEPT) = V(U), V(U) = u, V(NEW) = p;
        break;
    }
    case PASS_PIPELINE_START: // OLD is A r
        V(NEW) = V(OLD);
        return products(V(R), V(R), V(OLD), V(R));
    case PASS_PIPELINE:
        V(KEPT) = fma(-(real)factors->last_alpha, V(P), V(U));
        return pipeline_terms(values, alpha, beta);
    case PASS_SEARCH: // NEW is the preconditioned residual
        V(NEW) = V(P) = fma(beta, V(P), V(NEW));
        break;
    case PASS_ADVANCE:
        V(KEPT) = V(U);
        V(U) = fma(alpha, V(P), V(U));
        break;
    case PASS_COARSE_START:
        V(R) = V(NEW);
        V(NEW) = alpha * V(R);
        break;
    case PASS_FINE_START:
        V(NEW) = alpha * V(R);
        break;
    case PASS_SMOOTH: // OLD is e, and NEW is A e but for `beta` e
    case PASS_LAST_SMOOTH: {
        const real e = V(NEW) = fma(alpha, fma(-beta, V(OLD), V(R) - V(NEW)), V(OLD));
        return products(V(R), e, e, e);
    }
    case PASS_RESTRICT:
        V(NEW) = owned ? restricted_residual(job, 2 * (i + to_weight), beta) : none;
        break;
    case PASS_COUNT:
        break;
    }
    return products(none, none, none, none);
}

#undef V
