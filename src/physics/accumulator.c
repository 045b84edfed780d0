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
