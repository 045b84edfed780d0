// Some rows of a pass over whole arrays, and a tile's dot product or maximum. Includers define the
// type `real`, and the name of the table, first.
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

KERNEL Terms pass_element(VectorPass pass, int reads, int writes, const VectorJob *job, int64_t i,
                          const VectorRow *row) {
    real values[VECTORS];
    UNROLLED
    for (int v = 0; v < VECTORS; v++)
        values[v] = reads >> v & 1 ? ((const real *)job->vector[v])[i] : 0;
    const Terms terms =
        vector_update(pass, job, &job->factors, values, i, row->to_weight, i < row->owned_end);
    UNROLLED
    for (int v = 0; v < VECTORS; v++)
        if (writes >> v & 1)
            ((real *)job->vector[v])[i] = values[v];
    return terms;
}

KERNEL void pass_rows(VectorPass pass, int reads, int writes, int sums, const VectorJob *shared,
                      Range rows) {
    const VectorJob job = *shared; // no store can change a copy, so it stays in registers
    Sum sum[MAX_SUMS] = {0};
    for (int64_t number = rows.begin; number < rows.end; number++) {
        const VectorRow row = vector_row(&job, number);
        const int64_t end = writes ? row.end : row.owned_end;
        for (int64_t first = row.begin; first < end; first += WAITING_TERMS) {
            double waiting[MAX_SUMS][WAITING_TERMS];
            const int64_t count = smaller(WAITING_TERMS, end - first);
#pragma omp simd
            for (int64_t i = 0; i < count; i++) {
                const Terms terms = pass_element(pass, reads, writes, &job, first + i, &row);
                waiting[0][i] = terms.first;
                waiting[1][i] = terms.second;
            }
            for (int n = 0; n < sums && first < row.owned_end; n++)
                add_terms(&sum[n], waiting[n], smaller(count, row.owned_end - first));
        }
    }
    for (int n = 0; n < sums; n++)
        accumulator_add(&job.sums->copy[rows.begin % SUM_COPIES][n], sum[n]);
}

KERNEL void pass_as_decided(VectorPass pass, int reads, int writes, int sums, const VectorJob *job,
                            Range rows) {
    if (writes & WITH_KEPT && job->factors.keeps)
        pass_rows(pass, reads, WITH_KEPT, 0, job, rows);
    if (!job->factors.halted)
        pass_rows(pass, reads, writes & ~WITH_KEPT, sums, job, rows);
}

KERNEL void dot_tile(const SweepArguments *sweep, const Tile *tile) {
    const View *view = &sweep->layout.store[STORE_MAIN].view;
    const Box box = tile->box;
    Sum sum = {0};
    for (int64_t z = box.low[AXIS_Z]; z < box.high[AXIS_Z]; z++)
        for (int64_t y = box.low[AXIS_Y]; y < box.high[AXIS_Y]; y++)
            for (int64_t x = box.low[AXIS_X]; x < box.high[AXIS_X]; x += WAITING_TERMS) {
                const int64_t first =
                    view_index(view, x, y, z) + tile->variable * view->variable_stride;
                const real *from = (const real *)sweep->from + first,
                           *to = (const real *)sweep->to + first;
                double waiting[WAITING_TERMS];
                const int64_t count = smaller(WAITING_TERMS, box.high[AXIS_X] - x);
#pragma omp simd
                for (int64_t i = 0; i < count; i++)
                    waiting[i] = (double)from[i] * to[i];
                add_terms(&sum, waiting, count);
            }
    accumulator_add(&sweep->sums->copy[box.low[AXIS_Z] % SUM_COPIES][0], sum);
}

// Compared as bits, which order as magnitudes do, and put NaN above them all.
KERNEL void largest_in_tile(const SweepArguments *sweep, const Tile *tile) {
    const View *view = &sweep->layout.store[STORE_MAIN].view;
    const Box box = tile->box;
    int64_t most = 0;
    for (int64_t z = box.low[AXIS_Z]; z < box.high[AXIS_Z]; z++)
        for (int64_t y = box.low[AXIS_Y]; y < box.high[AXIS_Y]; y++) {
            const real *row = (const real *)sweep->to + view_index(view, 0, y, z) +
                              tile->variable * view->variable_stride;
#pragma omp simd reduction(max : most)
            for (int64_t x = box.low[AXIS_X]; x < box.high[AXIS_X]; x++) {
                const union {
                    double value;
                    int64_t bits;
                } magnitude = {fabs((double)row[x])};
                most = magnitude.bits > most ? magnitude.bits : most;
            }
        }
    Sum sum = {0};
    memcpy(&sum.largest, &most, sizeof most);
    accumulator_add(&sweep->sums->copy[box.low[AXIS_Z] % SUM_COPIES][0], sum);
}

#define PASS_CASE(id, ...)                                                                         \
    if (job->pass == (id))                                                                         \
        pass_as_decided(id, __VA_ARGS__, job, rows);
#define DEFINE_VECTORS(simd, ...)                                                                  \
    TARGET_##simd static void dot_##simd(const SweepArguments *sweep, const Tile *tile) {          \
        dot_tile(sweep, tile);                                                                     \
    }                                                                                              \
    TARGET_##simd static void largest_##simd(const SweepArguments *sweep, const Tile *tile) {      \
        largest_in_tile(sweep, tile);                                                              \
    }                                                                                              \
    TARGET_##simd static void pass_##simd(const VectorJob *job, Range rows) {                      \
        FOR_EACH_VECTOR_PASS(PASS_CASE)                                                            \
    }
#define LIST_VECTORS(simd, id, ...) [id] = {pass_##simd, dot_##simd, largest_##simd},

FOR_EACH_SIMD(DEFINE_VECTORS, , )

const VectorKernels VECTOR_KERNELS[SIMD_KINDS] = {FOR_EACH_SIMD(LIST_VECTORS, , )};
