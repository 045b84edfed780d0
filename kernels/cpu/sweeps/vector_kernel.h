// One part of a pass over whole arrays. Includers define the type `real`, and the name of the
// table, first.
#pragma once

#include "cpu/sweeps/line.h"
#include "physics/vector_math.h"

// A sum must know its largest term before it takes any, so this many wait in the L1 cache.
enum { WAITING_TERMS = 512 };

KERNEL void add_terms(Sum *sum, const double *terms, int64_t count) {
    double largest = 0, high = 0, middle = 0, low = 0;
#pragma omp simd reduction(max : largest)
    for (int64_t i = 0; i < count; i++)
        largest = fabs(terms[i]) > largest ? fabs(terms[i]) : largest;
    const double to_top_bin = sum_raise(sum, largest);
#pragma omp simd reduction(+ : high, middle, low)
    for (int64_t i = 0; i < count; i++) {
        double rest = terms[i] * to_top_bin;
        high += sum_slice(&rest);
        middle += sum_slice(&rest);
        low += sum_slice(&rest);
    }
    sum->bin[0] += high;
    sum->bin[1] += middle;
    sum->bin[2] += low;
}

KERNEL void pass_part(VectorPass pass, bool writes, int sums, const VectorJob *shared, int part) {
    const VectorJob job = *shared; // no store can change a copy, so it stays in registers
    const int64_t rows = vector_rows(&job.layout), parts = vector_parts(&job.layout);
    Sum sum[MAX_SUMS] = {0};
    for (int64_t number = rows * part / parts; number < rows * (part + 1) / parts; number++) {
        const VectorRow row = vector_row(&job, number);
        const int64_t end = writes ? row.end : row.owned_end;
        for (int64_t first = row.begin; first < end; first += WAITING_TERMS) {
            double waiting[MAX_SUMS][WAITING_TERMS];
            const int64_t count = smaller(WAITING_TERMS, end - first);
#pragma omp simd
            for (int64_t i = 0; i < count; i++) {
                const Terms terms = vector_update(pass, &job, first + i, row.to_weight,
                                                  (real)job.alpha, (real)job.beta);
                waiting[0][i] = terms.first;
                waiting[1][i] = terms.second;
            }
            for (int n = 0; n < sums && first < row.owned_end; n++)
                add_terms(&sum[n], waiting[n], smaller(count, row.owned_end - first));
        }
    }
    for (int n = 0; n < MAX_SUMS; n++)
        job.sums[part][n] = sum[n];
}

#define PASS_CASE(id, writes, sums)                                                                \
    if (job->pass == (id))                                                                         \
        pass_part(id, writes, sums, job, part);
#define DEFINE_VECTORS(simd, ...)                                                                  \
    TARGET_##simd static void vectors_##simd(const VectorJob *job, int part) {                     \
        FOR_EACH_VECTOR_PASS(PASS_CASE)                                                            \
    }
#define LIST_VECTORS(simd, id, ...) [id] = vectors_##simd,

FOR_EACH_SIMD(DEFINE_VECTORS, , )

VectorKernel *const VECTOR_KERNELS[SIMD_KINDS] = {FOR_EACH_SIMD(LIST_VECTORS, , )};
