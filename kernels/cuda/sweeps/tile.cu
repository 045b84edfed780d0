#include "cuda/sweeps/tuned.cuh"

// Below this share of useful work, the bulk kernel's small blocks take a single step faster.
static constexpr double LEAST_USEFUL = 0.7;

// Returns action(Traits, Code, most planes), or false if this GPU has no such kernel.
template <int STEPS = MAX_FUSE, typename Action>
static bool with_tile(const CudaKernels *kernels, int steps, Action action) {
    if constexpr (STEPS > 1) {
        if (steps < STEPS)
            return with_tile<STEPS - 1>(kernels, steps, action);
    }
    return with_traits(kernels, [&](auto traits) {
        using P = decltype(traits);
        using Best = TunedTile<typename P::real, P::stencil, STEPS>;
        using Code = typename Best::Code;
        if constexpr (std::is_void_v<Code>)
            return false;
        else
            return Tile<P, Code>::rows(kernels) > 0 && action(traits, Code(), Best::most_planes);
    });
}

void tile_load(const CudaKernels *kernels) {
    for (int steps = 1; steps <= MAX_FUSE; steps++)
        with_tile(kernels, steps, [&](auto traits, auto code, int) {
            tile_load_kernel<decltype(traits), decltype(code)>(kernels);
            return true;
        });
}

bool tile_thickness(const CudaKernels *kernels, int steps, int64_t thickness[AXES]) {
    return with_tile(kernels, steps, [&](auto traits, auto code, int) {
        using T = Tile<decltype(traits), decltype(code)>;
        thickness[AXIS_X] = T::columns;
        thickness[AXIS_Y] = T::rows(kernels);
        thickness[AXIS_Z] = 8 * T::depth;
        return true;
    });
}

bool tile_launch(const CudaKernels *kernels, cudaStream_t stream, const Sweep *sweep,
                 const void *from, void *to) {
    return with_tile(kernels, sweep->steps, [&](auto traits, auto code, int most_planes) {
        using P = decltype(traits);
        using Code = decltype(code);
        const Blocks blocks = tile_blocks<P, Code>(kernels, sweep, most_planes);
        if (sweep->steps == 1 && blocks.useful < LEAST_USEFUL)
            return false;
        tile_launch_blocks<P, Code>(kernels, stream, sweep, blocks, from, to);
        return true;
    });
}
