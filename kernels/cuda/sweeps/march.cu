#include "cuda/sweeps/tuned.cuh"

void march_load(const CudaKernels *kernels) {
    with_traits(kernels, [](auto traits) {
        using P = decltype(traits);
        load_kernel(bulk_kernel<P, typename MarchOf<P>::Code>);
    });
}

void march_launch(const CudaKernels *kernels, cudaStream_t stream, const Sweep *sweep,
                  const void *from, void *to) {
    with_traits(kernels, [&](auto traits) {
        using P = decltype(traits);
        using Best = MarchOf<P>;
        for (int i = 0; i < sweep->box_count; i++)
            march_launch_box<P, typename Best::Code>(kernels, stream, sweep, sweep->box[i],
                                                     Best::shape, from, to);
    });
}
