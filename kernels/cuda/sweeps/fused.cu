#include "cuda/sweeps/tuned.cuh"

// Returns action(Traits, Code, most planes), or false if this GPU has no such kernel.
template <int STEPS = MAX_FUSE, typename Action>
static bool with_fused(const CudaKernels *kernels, int steps, Action action) {
    if constexpr (STEPS > 2) {
        if (steps < STEPS)
            return with_fused<STEPS - 1>(kernels, steps, action);
    }
    return with_traits(kernels, [&](auto traits) {
        using P = decltype(traits);
        using Best = TunedFused<typename P::real, P::stencil, STEPS>;
        using Code = typename Best::Code;
        if constexpr (std::is_void_v<Code> || P::stepping != FIRST_ORDER)
            return false;
        else
            return FusedTile<P, Code>::pays(kernels) && action(traits, Code(), Best::most_planes);
    });
}

void fused_load(const CudaKernels *kernels) {
    for (int steps = 2; steps <= MAX_FUSE; steps++)
        with_fused(kernels, steps, [&](auto traits, auto code, int) {
            fused_load_kernel<decltype(traits), decltype(code)>(kernels);
            return true;
        });
}

bool fused_tiles(const CudaKernels *kernels, int steps, int64_t thickness[AXES]) {
    return with_fused(kernels, steps, [&](auto traits, auto code, int) {
        using T = FusedTile<decltype(traits), decltype(code)>;
        thickness[AXIS_X] = T::columns;
        thickness[AXIS_Y] = T::rows(kernels);
        thickness[AXIS_Z] = 8 * T::depth;
        return true;
    });
}

void fused_launch(const CudaKernels *kernels, cudaStream_t stream, const Sweep *sweep,
                  const void *from, void *to) {
    if (!with_fused(kernels, sweep->steps, [&](auto traits, auto code, int most_planes) {
            fused_launch_boxes<decltype(traits), decltype(code)>(kernels, stream, sweep,
                                                                 most_planes, from, to);
            return true;
        }))
        fatal("no kernel advances this stencil by %d steps at once", sweep->steps);
}
