// How the sums of many threads, and then of many ranks, become one. All of it is integer addition,
// so the order does not matter.
#pragma once

#include "physics/sum.h"

// Has every bin that a Sum can have, so threads add theirs with atomics alone. Zero is empty.
typedef struct {
    uint64_t largest;          // the bits of a double, which order as it does; NaN is the greatest
    int64_t bin[SUM_ALL_BINS]; // from the lowest up; exact for up to 2^37 terms
} Accumulator;

// Where in an accumulator a sum's top bin goes. The others go below it.
HOST_AND_DEVICE int accumulator_top(double largest) {
    return sum_top_bin(largest) - SUM_LOWEST_BIN + SUM_BINS - 1;
}

// A term that was not finite has left its mark in the top bin.
HOST_AND_DEVICE double accumulator_largest(const Sum *sum) {
    return fabs(sum->bin[0]) < 0x1p53 ? sum->largest : (double)NAN;
}

// On the host, from any thread.
void accumulator_add(Accumulator *accumulator, Sum sum);

// The three bins that count, with room for any number of terms. Zero is empty.
typedef struct {
    double largest; // NaN if any term was not finite
    __int128 bin[SUM_BINS];
} Total;

Total accumulator_total(const Accumulator *accumulator);
void total_add(Total *total, const Total *other);
double total_value(const Total *total);
