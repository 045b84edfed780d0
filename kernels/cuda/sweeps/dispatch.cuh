// From the run's stencil and precision to the kernel that was compiled for them.
#pragma once

#include "cuda/sweeps/kernels.h"

template <typename Real, Stencil STENCIL> struct Problem {
    using real = Real;
    static constexpr Stencil stencil = STENCIL;
    static constexpr bool box = STENCIL == STENCIL_BOX27;
    static constexpr int radius = box ? 1 : STENCIL + 1;
    static constexpr int width = 16 / sizeof(Real); // cells in one memory access
};

template <typename real, typename Action> auto with_stencil(Stencil stencil, Action action) {
    switch (stencil) {
    case STENCIL_STAR7:
        return action(Problem<real, STENCIL_STAR7>());
    case STENCIL_STAR13:
        return action(Problem<real, STENCIL_STAR13>());
    case STENCIL_STAR19:
        return action(Problem<real, STENCIL_STAR19>());
    case STENCIL_STAR25:
        return action(Problem<real, STENCIL_STAR25>());
    default:
        return action(Problem<real, STENCIL_BOX27>());
    }
}

// Calls action(Problem<real, stencil>()).
template <typename Action> auto with_problem(const Kernels *kernels, Action action) {
    return kernels->precision == PRECISION_DOUBLE ? with_stencil<double>(kernels->stencil, action)
                                                  : with_stencil<float>(kernels->stencil, action);
}

template <typename Kernel> void load_kernel(Kernel kernel) {
    cudaFuncAttributes attributes;
    CUDA_CHECK(cudaFuncGetAttributes(&attributes, kernel));
}

// Tiles are numbered along the grid's x dimension, the only one that is large enough.
inline unsigned grid_blocks(int64_t blocks) {
    if (blocks > INT32_MAX)
        fatal("a kernel launch needs %lld blocks, more than CUDA allows", (long long)blocks);
    return (unsigned)blocks;
}

void march_load(const Kernels *kernels);
void march_launch(const Kernels *kernels, cudaStream_t stream, const Sweep *sweep, const void *from,
                  void *to);
void fused_load(const Kernels *kernels);
void fused_launch(const Kernels *kernels, cudaStream_t stream, const Sweep *sweep, const void *from,
                  void *to);
void move_load(const Kernels *kernels);
