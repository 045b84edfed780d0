#include "physics/accumulator.h"

#include <string.h>

void accumulator_add(Accumulator *accumulator, Sum sum) {
    const double largest = accumulator_largest(&sum);
    uint64_t bits = 0, seen = 0;
    memcpy(&bits, &largest, sizeof bits);
    while (seen < bits && !__atomic_compare_exchange_n(&accumulator->largest, &seen, bits, true,
                                                       __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
    for (int i = 0; i < SUM_BINS && !isnan(largest); i++)
        __atomic_fetch_add(&accumulator->bin[accumulator_top(largest) - i], (int64_t)sum.bin[i],
                           __ATOMIC_RELAXED);
}

Total accumulator_total(const Accumulator *accumulator) {
    Total total = {0};
    memcpy(&total.largest, &accumulator->largest, sizeof total.largest);
    for (int i = 0; i < SUM_BINS; i++)
        total.bin[i] = accumulator->bin[accumulator_top(total.largest) - i];
    return total;
}

void total_add(Total *total, const Total *other) {
    const Total was = *total;
    total->largest =
        isnan(was.largest) || was.largest > other->largest ? was.largest : other->largest;
    const int top = sum_top_bin(total->largest), own = top - sum_top_bin(was.largest),
              theirs = top - sum_top_bin(other->largest);
    for (int i = 0; i < SUM_BINS && !isnan(total->largest); i++)
        total->bin[i] =
            (i >= own ? was.bin[i - own] : 0) + (i >= theirs ? other->bin[i - theirs] : 0);
}

double total_value(const Total *total) {
    __int128 whole = 0;
    for (int i = 0; i < SUM_BINS; i++)
        whole = whole * (1 << SUM_BIN_BITS) + total->bin[i];
    const int lowest_bin = sum_top_bin(total->largest) - (SUM_BINS - 1);
    return isnan(total->largest) ? NAN : ldexp((double)whole, lowest_bin * SUM_BIN_BITS);
}
