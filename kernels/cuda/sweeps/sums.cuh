// A thread's share of a sum or a maximum, and how it reaches the accumulators.
#pragma once

#include "cuda/sweeps/column.cuh"

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

using Word = unsigned long long; // the only 64 bits that atomicAdd() takes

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
        Accumulator *accumulator = &sums->copy[blockIdx.x % SUM_COPIES][n];
        atomicMax((Word *)&accumulator->largest,
                  (Word)__double_as_longlong(accumulator_largest(&sum)));
        Word *top = (Word *)&accumulator->bin[accumulator_top(sum.largest)];
        UNROLLED for (int i = 0; i < SUM_BINS; i++) {
            atomicAdd(top - i, (Word)__double2ll_rn(sum.bin[i]));
        }
    }
};

template <typename P, int ROWS>
DEVICE_FUNCTION void add_products(RunningSum &dot, const Patch<P, ROWS> &from,
                                  const Patch<P, ROWS> &to, PatchMask<P, ROWS> mask) {
    UNROLLED for (int y = 0; y < ROWS; y++) {
        UNROLLED for (int x = 0; x < P::width; x++) {
            dot.add(mask.has(x, y) ? (double)from.row[y].at[x] * to.row[y].at[x] : 0);
        }
    }
}

// Raises the accumulators' largest magnitude to the patch's. The kernels have no register free to
// keep that in. Magnitudes are compared as bits, which order as they do, and put NaN above them
// all.
template <typename P, int ROWS>
DEVICE_FUNCTION void raise_largest(Sums *sums, const Patch<P, ROWS> &patch,
                                   PatchMask<P, ROWS> mask) {
    namespace groups = cooperative_groups;
    using real = typename P::real;
    using Bits = std::conditional_t<sizeof(real) == sizeof(Word), Word, unsigned>;
    mask.bits = opaque(mask.bits);
    Bits own = 0, most = 0;
    UNROLLED for (int y = 0; y < ROWS; y++) {
        UNROLLED for (int x = 0; x < P::width; x++) {
            Bits value;
            memcpy(&value, &patch.row[y].at[x], sizeof value);
            if (mask.has(x, y))
                own = max(own, value & ~Bits(0) >> 1);
        }
    }
    // The warp compares 32 bits at a time, for which it has an instruction.
    const auto warp = groups::coalesced_threads();
    UNROLLED for (int shift = 8 * sizeof(Bits) - 32; shift >= 0; shift -= 32) {
        const unsigned part = own >= most ? unsigned(own >> shift) : 0;
        most |= Bits(groups::reduce(warp, part, groups::greater<unsigned>())) << shift;
    }
    real largest;
    memcpy(&largest, &most, sizeof largest);
    if (!warp.thread_rank())
        atomicMax((Word *)&sums->copy[blockIdx.x % SUM_COPIES][0].largest,
                  (Word)__double_as_longlong(largest));
}
