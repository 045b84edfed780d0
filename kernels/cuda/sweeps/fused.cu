#include "cuda/sweeps/fused.cuh"

#include <type_traits>

// The fastest on an H100; `make tune-kernels` repeats the search. For what is not listed, a pass
// per step is faster: the rim would take most of the tile.
template <Stencil STENCIL, int STEPS> struct Tuned { using Code = void; };

#define TUNED(stencil, steps, ...)                                                                 \
    template <> struct Tuned<stencil, steps> { using Code = FusedCode<steps, __VA_ARGS__>; }

TUNED(STENCIL_STAR7, 2, 4, 16, 2, 0);
TUNED(STENCIL_STAR7, 3, 3, 16, 2, 2);
TUNED(STENCIL_STAR7, 4, 5, 8, 1, 2);
TUNED(STENCIL_STAR13, 2, 3, 12, 1, 2);
TUNED(STENCIL_STAR13, 3, 3, 8, 4, 3);
TUNED(STENCIL_BOX27, 2, 3, 12, 2, 2);
TUNED(STENCIL_BOX27, 3, 2, 12, 2, 0);
TUNED(STENCIL_BOX27, 4, 3, 8, 1, 0);

template <int STEPS, typename Action>
static bool with_steps(const CudaKernels *kernels, Action action) {
    return with_traits(kernels, [&](auto traits) {
        using Code = typename Tuned<decltype(traits)::stencil, STEPS>::Code;
        if constexpr (std::is_void_v<Code>) {
            return false;
        } else {
            if (FusedTile<decltype(traits), Code>::rows(kernels) < 1)
                return false;
            action(traits, Code());
            return true;
        }
    });
}

// Calls action(Traits, FusedCode) if there is such a kernel.
template <typename Action>
static bool with_fused(const CudaKernels *kernels, int steps, Action action) {
    return steps == 2   ? with_steps<2>(kernels, action)
           : steps == 3 ? with_steps<3>(kernels, action)
                        : with_steps<4>(kernels, action);
}

void fused_load(const CudaKernels *kernels) {
    for (int steps = 2; steps <= MAX_FUSE; steps++)
        with_fused(kernels, steps, [&](auto traits, auto code) {
            fused_load_kernel<decltype(traits), decltype(code)>(kernels);
        });
}

bool fused_tiles(const CudaKernels *kernels, int steps, int64_t thickness[AXES]) {
    return with_fused(kernels, steps, [&](auto traits, auto code) {
        using Tile = FusedTile<decltype(traits), decltype(code)>;
        thickness[AXIS_X] = Tile::columns;
        thickness[AXIS_Y] = Tile::rows(kernels);
        thickness[AXIS_Z] = 8 * Tile::rim;
    });
}

void fused_launch(const CudaKernels *kernels, cudaStream_t stream, const Sweep *sweep,
                  const void *from, void *to) {
    if (!with_fused(kernels, sweep->steps, [&](auto traits, auto code) {
            fused_launch_boxes<decltype(traits), decltype(code)>(kernels, stream, sweep, from, to);
        }))
        fatal("no kernel advances this stencil by %d steps at once", sweep->steps);
}
