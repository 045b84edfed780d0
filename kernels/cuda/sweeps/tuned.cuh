// The form of each sweep kernel, from a table that `make tune-kernels` writes.
#pragma once

#include "cuda/sweeps/fused.cuh"
#include "cuda/sweeps/march.cuh"
#include "cuda/sweeps/tiled.cuh"

// A stencil that is not listed gets a shape that suits any radius.
template <typename real, Stencil STENCIL> struct TunedMarch {
    using Code = MarchCode<1, 1, 512>;
    static constexpr MarchShape shape = {16, 128, 12, 2, 1024};
};

// What is not listed is always left to the bulk kernel.
template <typename real, Stencil STENCIL> struct TunedTiled { using Code = void; };

// What is not listed goes step by step through the bulk kernel.
template <typename real, Stencil STENCIL, int STEPS> struct TunedFused { using Code = void; };

// The last columns are the members of MarchShape.
#define MARCH(real, stencil, rows, unroll, resident, ...)                                          \
    template <> struct TunedMarch<real, stencil> {                                                 \
        using Code = MarchCode<rows, unroll, resident>;                                            \
        static constexpr MarchShape shape = {__VA_ARGS__};                                         \
    };

// The last columns are the members of TiledShape.
#define TILED(real, stencil, warps, rows, unroll, stages, ...)                                     \
    template <> struct TunedTiled<real, stencil> {                                                 \
        using Code = TiledCode<warps, rows, unroll, stages>;                                       \
        static constexpr TiledShape shape = {__VA_ARGS__};                                         \
    };

// `planes` is the most that a block takes.
#define FUSED(real, stencil, steps, rows, warps, unroll, ahead, reread, planes)                    \
    template <> struct TunedFused<real, stencil, steps> {                                          \
        using Code = FusedCode<steps, rows, warps, unroll, ahead, reread>;                         \
        static constexpr int most_planes = planes;                                                 \
    };

#include KERNEL_TABLE

// The table is for first-order equations. The others need more registers, so a wide stencil gets
// one row.
template <typename P, Stepping = P::stepping>
struct MarchOf : TunedMarch<typename P::real, P::stencil> {};

template <typename P>
using RoomyCode = std::conditional_t<P::radius == 1, MarchCode<2, 2, 512>, MarchCode<1, 1, 512>>;

// Two more arrays pass through L2, so the planes of a wide stencil stay there only in narrow bands.
template <typename P> struct MarchOf<P, SECOND_ORDER> {
    using Code = RoomyCode<P>;
    static constexpr MarchShape shape = {32, 256, P::radius == 1 ? 3 : 6, 2, 2048 / P::radius};
};

// Each thread ends by handing in its dot product, which only a tall block repays.
template <typename P> struct MarchOf<P, ITERATIVE> {
    using Code = RoomyCode<P>;
    static constexpr MarchShape shape = {32, 128, 12, 3, 1024};
};

// With further arrays or a dot product, the bulk kernel is as fast.
template <typename P, Stepping = P::stepping> struct TiledOf { using Code = void; };
template <typename P> struct TiledOf<P, FIRST_ORDER> : TunedTiled<typename P::real, P::stencil> {};
