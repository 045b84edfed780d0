// The form of each sweep kernel, from a table that `make tune-kernels` writes.
#pragma once

#include "cuda/sweeps/fused.cuh"
#include "cuda/sweeps/march.cuh"

// A stencil that is not listed gets a shape that suits any radius.
template <typename real, Stencil STENCIL> struct TunedMarch {
    using Code = MarchCode<1, 1, 512>;
    static constexpr MarchShape shape = {16, 128, 12, 2, 1024};
};

// What is not listed goes step by step through the bulk kernel.
template <typename real, Stencil STENCIL, int STEPS> struct TunedFused { using Code = void; };

// The last columns are the members of MarchShape.
#define MARCH(real, stencil, rows, unroll, resident, ...)                                          \
    template <> struct TunedMarch<real, stencil> {                                                 \
        using Code = MarchCode<rows, unroll, resident>;                                            \
        static constexpr MarchShape shape = {__VA_ARGS__};                                         \
    };

// `planes` is the most that a block takes.
#define FUSED(real, stencil, steps, rows, warps, unroll, ahead, reread, planes)                    \
    template <> struct TunedFused<real, stencil, steps> {                                          \
        using Code = FusedCode<steps, rows, warps, unroll, ahead, reread>;                         \
        static constexpr int most_planes = planes;                                                 \
    };

#include KERNEL_TABLE
