// How the sums of many threads, and then of many ranks, become one. All of it is integer addition,
// so the order does not matter.
#pragma once

#include "physics/sum.h"

#include <string.h>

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

HOST_AND_DEVICE Total accumulator_total(const Accumulator *accumulator) {
    Total total = {0, {0}};
    memcpy(&total.largest, &accumulator->largest, sizeof total.largest);
    for (int i = 0; i < SUM_BINS; i++)
        total.bin[i] = accumulator->bin[accumulator_top(total.largest) - i];
    return total;
}

HOST_AND_DEVICE void total_add(Total *total, const Total *other) {
    const double was = total->largest;
    total->largest = isnan(was) || was > other->largest ? was : other->largest;
    const int top = sum_top_bin(total->largest), own = top - sum_top_bin(was),
              theirs = top - sum_top_bin(other->largest);
    for (int i = SUM_BINS - 1; i >= 0 && !isnan(total->largest); i--)
        total->bin[i] =
            (i >= own ? total->bin[i - own] : 0) + (i >= theirs ? other->bin[i - theirs] : 0);
}

HOST_AND_DEVICE double total_value(const Total *total) {
    __int128 whole = 0;
    for (int i = 0; i < SUM_BINS; i++)
        whole = whole * (1 << SUM_BIN_BITS) + total->bin[i];
    const int lowest_bin = sum_top_bin(total->largest) - (SUM_BINS - 1);
    return isnan(total->largest) ? (double)NAN : ldexp((double)whole, lowest_bin * SUM_BIN_BITS);
}
