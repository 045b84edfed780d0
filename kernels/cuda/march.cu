#include "cuda/march.cuh"

// The fastest on an H100; bench/tune_kernels.cu repeats the search.
template <typename P> struct Tuned {
    using Code = MarchCode<1, 1, 2, P::radius == 1 && !P::box ? 1024 : 512>;
    static constexpr MarchShape shape = {P::radius == 1 ? 64 : 32, 256, 8 * P::radius, 2 << 20,
                                         false};
};

void march_load(const Kernels *kernels) {
    with_problem(kernels, [](auto problem) {
        using P = decltype(problem);
        load_kernel(bulk_kernel<P, typename Tuned<P>::Code>);
    });
}

void march_launch(const Kernels *kernels, cudaStream_t stream, const Sweep *sweep, const void *from,
                  void *to) {
    with_problem(kernels, [&](auto problem) {
        using P = decltype(problem);
        for (int i = 0; i < sweep->box_count; i++)
            march_launch_box<P, typename Tuned<P>::Code>(kernels, stream, sweep, sweep->box[i],
                                                         Tuned<P>::shape, from, to);
    });
}
