// A thread's share of a sum, and how it reaches the accumulators.
#pragma once

#include "cuda/sweeps/kernels.h"

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

struct RunningSum {
    Sum sum = {};
    double to_top_bin = 0x1p962; // what sum_raise() gives for an empty sum
    static_assert(-SUM_LOWEST_BIN * SUM_BIN_BITS == 962);

    DEVICE_FUNCTION void add(double term) {
        // Raising is slow, and only a term beyond the top bin needs it.
        if (fabs(term) * to_top_bin >= 1 << (SUM_BIN_BITS - 1))
            to_top_bin = sum_raise(&sum, fabs(term));
        sum.largest = fmax(sum.largest, fabs(term));
        double rest = term * to_top_bin;
        UNROLLED for (int i = 0; i < SUM_BINS; i++) {
            sum.bin[i] += sum_slice(&rest);
        }
    }

    // The threads of a warp that get here together add theirs as one.
    DEVICE_FUNCTION void flush(Sums *sums, int n) {
        namespace groups = cooperative_groups;
        const auto warp = groups::coalesced_threads();
        sum_raise(&sum, groups::reduce(warp, sum.largest, groups::greater<double>()));
        UNROLLED for (int i = 0; i < SUM_BINS; i++) {
            sum.bin[i] = groups::reduce(warp, sum.bin[i], groups::plus<double>());
        }
        if (warp.thread_rank())
            return;
        using Word = unsigned long long; // the only 64 bits that atomicAdd() takes
        Accumulator *accumulator = &sums->copy[blockIdx.x % SUM_COPIES][n];
        atomicMax((Word *)&accumulator->largest,
                  (Word)__double_as_longlong(accumulator_largest(&sum)));
        Word *top = (Word *)&accumulator->bin[accumulator_top(sum.largest)];
        UNROLLED for (int i = 0; i < SUM_BINS; i++) {
            atomicAdd(top - i, (Word)__double2ll_rn(sum.bin[i]));
        }
    }
};
