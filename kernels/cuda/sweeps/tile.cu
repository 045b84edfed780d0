#include "cuda/sweeps/tuned.cuh"

// Returns action(Traits, Code, most planes), or false if this GPU has no such kernel.
template <int STEPS = MAX_FUSE, typename Action>
static bool with_tile(const CudaKernels *kernels, int steps, Action action) {
    if constexpr (STEPS > 2) {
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
    for (int steps = 2; steps <= MAX_FUSE; steps++)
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

void tile_launch(const CudaKernels *kernels, cudaStream_t stream, const Sweep *sweep,
                 const void *from, void *to) {
    if (!with_tile(kernels, sweep->steps, [&](auto traits, auto code, int most_planes) {
            tile_launch_boxes<decltype(traits), decltype(code)>(kernels, stream, sweep, most_planes,
                                                                from, to);
            return true;
        }))
        fatal("no kernel advances this stencil by %d steps at once", sweep->steps);
}
