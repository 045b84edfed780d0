#include "cuda/sweeps/march.cuh"

// The fastest on an H100; `make tune-kernels` repeats the search.
// A stencil that is not listed gets a shape that suits any radius.
template <typename real, Stencil STENCIL> struct Tuned {
    using Code = MarchCode<1, 1, 512>;
    static constexpr MarchShape shape = {16, 128, 12, 2, 1024};
};

#define TUNED(real, stencil, rows, unroll, resident, ...)                                          \
    template <> struct Tuned<real, stencil> {                                                      \
        using Code = MarchCode<rows, unroll, resident>;                                            \
        static constexpr MarchShape shape = __VA_ARGS__;                                           \
    }

TUNED(double, STENCIL_STAR7, 2, 2, 768, {32, 256, 3, 2, 2048});
TUNED(double, STENCIL_STAR13, 1, 1, 1024, {16, 128, 6, 1, 2048});
TUNED(double, STENCIL_STAR19, 2, 1, 512, {16, 128, 6, 2, 1024});
TUNED(double, STENCIL_STAR25, 1, 1, 512, {16, 128, 12, 2, 1024});
TUNED(double, STENCIL_BOX27, 2, 2, 512, {16, 64, 6, 4, 2048});
TUNED(float, STENCIL_STAR7, 2, 2, 768, {16, 128, 3, 2, 2048});
TUNED(float, STENCIL_STAR13, 1, 1, 1024, {16, 256, 6, 4, 2048});
TUNED(float, STENCIL_STAR19, 2, 1, 512, {8, 128, 6, 4, 2048});
TUNED(float, STENCIL_STAR25, 1, 1, 512, {8, 128, 12, 4, 2048});
TUNED(float, STENCIL_BOX27, 2, 2, 512, {8, 128, 6, 4, 1024});

void march_load(const CudaKernels *kernels) {
    with_traits(kernels, [](auto traits) {
        using P = decltype(traits);
        using Best = Tuned<typename P::real, P::stencil>;
        load_kernel(bulk_kernel<P, typename Best::Code>);
    });
}

void march_launch(const CudaKernels *kernels, cudaStream_t stream, const Sweep *sweep,
                  const void *from, void *to) {
    with_traits(kernels, [&](auto traits) {
        using P = decltype(traits);
        using Best = Tuned<typename P::real, P::stencil>;
        for (int i = 0; i < sweep->box_count; i++)
            march_launch_box<P, typename Best::Code>(kernels, stream, sweep, sweep->box[i],
                                                     Best::shape, from, to);
    });
}
