// Chooses the kernel for a single step.
#include "cuda/sweeps/tuned.cuh"

template <typename P> constexpr bool HAS_TILED = !std::is_void_v<typename TiledOf<P>::Code>;

void single_step_load(const CudaKernels *kernels) {
    with_traits(kernels, [](auto traits) {
        using P = decltype(traits);
        load_kernel(bulk_kernel<P, typename MarchOf<P>::Code>);
        if constexpr (HAS_TILED<P>)
            load_kernel(tiled_kernel<P, typename TiledOf<P>::Code>);
    });
}

// The thinner the shell, the sooner its messages leave. But along x it must cover whole accesses to
// DRAM, and along the other axes enough rows and planes to repay those that it reads around them.
void single_step_tiles(const CudaKernels *kernels, int64_t thickness[AXES]) {
    enum { DRAM_ACCESS_BYTES = 64, LAYERS = 8 };
    thickness[AXIS_X] = DRAM_ACCESS_BYTES / (int64_t)precision_bytes(kernels->problem.precision);
    thickness[AXIS_Y] = thickness[AXIS_Z] = LAYERS;
}

void single_step_launch(const CudaKernels *kernels, cudaStream_t stream, const Sweep *sweep,
                        const void *from, void *to) {
    with_traits(kernels, [&](auto traits) {
        using P = decltype(traits);
        if constexpr (HAS_TILED<P>) {
            using Code = typename TiledOf<P>::Code;
            if (fills_tiles<P, Code>(sweep))
                return tiled_launch<P, Code>(kernels, stream, sweep, TiledOf<P>::shape, from, to);
        }
        march_launch<P, typename MarchOf<P>::Code>(kernels, stream, sweep, MarchOf<P>::shape, from,
                                                   to);
    });
}
