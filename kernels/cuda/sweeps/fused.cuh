// The fused kernel: several steps in one pass. A block marches a tile along z. Its first step reads
// from a ring of planes in shared memory, so the tile's halo is loaded only once. Each later step
// is a column that the one before feeds, and makes one more radius of the tile's rim invalid, so
// tiles overlap and store only their middle.
//
// A warp spans the tile's width. In the later steps x neighbours come by shuffle, and only the rows
// at the top and bottom of each warp's patches go through shared memory.
//
// A block takes nearly all of an SM's registers, so it has few warps, and relies on the ring to
// hide the memory's latency. It is also up to 128 planes tall, and the boundary lane may have to
// wait for one to end.
#pragma once

#include "cuda/sweeps/blocks.cuh"
#include "cuda/sweeps/ring.cuh"
#include "cuda/sweeps/sums.cuh"

#include <algorithm>
#include <climits>

template <int STEPS, int ROWS, int WARPS, int UNROLL, int AHEAD, int REREAD> struct FusedCode {
    static constexpr int steps = STEPS, rows = ROWS, unroll = UNROLL;
    static constexpr int warps = WARPS;   // fewer where shared memory is short
    static constexpr int ahead = AHEAD;   // planes on their way to the ring
    static constexpr int reread = REREAD; // planes that the first step keeps in the ring alone
};

template <typename P, typename Code> struct FusedTile {
    static constexpr int R = P::radius, W = P::width, ROWS = Code::rows;
    static_assert(ROWS >= R, "y neighbours must lie in the next warp");
    static_assert(Code::reread <= 2 * R, "a column keeps no more planes");
    static constexpr int depth = Code::steps * R; // of the halo that it reads
    static constexpr int rim = depth - R, rim_x = (rim + W - 1) / W * W;
    static constexpr int columns = WARP * W - 2 * rim_x;
    // Vectors on each side that only the ring has. A rim that was rounded up needs none.
    static constexpr int apron = rim_x >= depth ? 0 : (R + W - 1) / W;
    static constexpr int ring_row = WARP + 2 * apron;
    using Planes = Ring<P, ring_row, std::max(Column<P, ROWS>::lag, Code::reread), Code::ahead>;
    static constexpr int shared_rows = std::min(ROWS, 2 * R);
    static constexpr int vectors_per_warp = 2 * (Code::steps - 1) * shared_rows * WARP;

    static int shared_bytes(int warps) {
        return 16 * (Planes::vectors(warps * ROWS + 2 * R) + warps * vectors_per_warp);
    }
    static int warps(const CudaKernels *kernels) {
        int warps = Code::warps;
        while (warps && shared_bytes(warps) > kernels->shared_bytes_per_block)
            warps--;
        return warps;
    }
    static int rows(const CudaKernels *kernels) {
        return warps(kernels) * ROWS - 2 * rim;
    }
    // With more rim than rows to store, going step by step is faster.
    static bool pays(const CudaKernels *kernels) {
        return rows(kernels) >= 2 * rim;
    }
};

template <typename real> struct FusedArguments {
    Source<real> source;
    Blocks blocks;
    real scale;
    real *to; // the origin of the new level's main store
    Sums *sums;
};

// The rows that warps hand each other, as [warp][parity of the plane][step][row][thread].
template <typename P, typename Code> struct SharedRows {
    static constexpr int R = P::radius, ROWS = Code::rows, SHARED = FusedTile<P, Code>::shared_rows;
    static constexpr int PER_WARP = FusedTile<P, Code>::vectors_per_warp;
    Vector<P> *own, *south, *north;

    DEVICE_FUNCTION explicit SharedRows(Vector<P> *memory)
        : own(memory + threadIdx.y * PER_WARP + threadIdx.x),
          south(own - (threadIdx.y > 0 ? PER_WARP : 0)),
          north(own + (threadIdx.y + 1 < blockDim.y ? PER_WARP : 0)) {
    }
    static DEVICE_FUNCTION int index(int parity, int step, int y) {
        const int row = y < R ? y : y - (ROWS - SHARED);
        return ((parity * (Code::steps - 1) + step - 1) * SHARED + row) * WARP;
    }
    DEVICE_FUNCTION void publish(int parity, int step, const Patch<P, ROWS> &patch) {
        UNROLLED for (int y = 0; y < ROWS; y++) {
            if (y < R || y >= ROWS - R)
                own[index(parity, step, y)] = patch.row[y];
        }
    }
    DEVICE_FUNCTION Vector<P> row(int parity, int step, int y) const {
        return y < 0 ? south[index(parity, step, y + ROWS)] : north[index(parity, step, y - ROWS)];
    }
};

template <typename P, int ROWS> DEVICE_FUNCTION void shuffle_sides(Window<P, ROWS> &window) {
    constexpr int R = P::radius, W = P::width;
    UNROLLED for (int y = -R; y < ROWS + R; y++) {
        UNROLLED for (int k = 0; k < (window.needs_sides(y) ? R : 0); k++) {
            window.at(-1 - k, y) = __shfl_up_sync(~0U, window.at(W - 1 - k % W, y), 1 + k / W);
            window.at(W + k, y) = __shfl_down_sync(~0U, window.at(k % W, y), 1 + k / W);
        }
    }
}

template <typename P, typename Code>
DEVICE_FUNCTION Patch<P, Code::rows> patch_in(const Vector<P> *ring) {
    Patch<P, Code::rows> patch;
    UNROLLED for (int y = 0; y < Code::rows; y++) {
        patch.row[y] = ring[y * FusedTile<P, Code>::ring_row];
    }
    return patch;
}

// `own` is where the thread's patch starts in a plane of the ring.
template <typename P, typename Code, int ROWS = Code::rows>
DEVICE_FUNCTION Patch<P, ROWS> first_step(Column<P, ROWS> &column,
                                          const typename FusedTile<P, Code>::Planes &ring, int own,
                                          typename P::real scale) {
    constexpr int R = P::radius, ROW = FusedTile<P, Code>::ring_row;
    const Patch<P, ROWS> newest = patch_in<P, Code>(ring.plane(0) + own);
    if constexpr (Code::reread > 0) {
        UNROLLED for (int k = 1; k <= Code::reread; k++) {
            column.behind[2 * R - k] = patch_in<P, Code>(ring.plane(k) + own);
        }
    }
    const Vector<P> *focus = ring.plane(column.lag) + own;
    Window<P, ROWS> window = window_of(column.focus(newest), [&](int y) { return focus[y * ROW]; });
    if constexpr (FusedTile<P, Code>::apron > 0) {
        UNROLLED for (int y = -R; y < ROWS + R; y++) {
            if (window.needs_sides(y))
                load_sides(window, y, [&](int n) { return focus[y * ROW + n]; });
        }
    } else {
        shuffle_sides(window);
    }
    return column.advance(newest, window, scale);
}

// Even unused, the code for the maximum slows a small box by 6%, so it has a kernel of its own.
template <typename P, typename Code, bool TAKES_LARGEST>
__global__ void __launch_bounds__(WARP *Code::warps, 1)
    fused_kernel(const __grid_constant__ FusedArguments<typename P::real> job) {
    using T = FusedTile<P, Code>;
    constexpr int R = P::radius, W = P::width, ROWS = Code::rows, STEPS = Code::steps;
    extern __shared__ __align__(RING_ALIGNMENT) int4 shared_memory[];

    const TiledBox &box = job.blocks.own_box();
    const int rows = int(blockDim.y) * ROWS, stored_rows = rows - 2 * T::rim;
    const int3 first = block_corner<P>(box);
    const int left = first.x, front = first.y, bottom = first.z;
    const int planes = min(box.planes, box.high[AXIS_Z] - bottom) + 2 * T::depth;

    const int3 corner = {left - T::rim_x - T::apron * W, front - T::depth, bottom - T::depth};
    Vector<P> *const memory = reinterpret_cast<Vector<P> *>(shared_memory);
    typename T::Planes ring(job.source, memory, corner, rows + 2 * R, planes);
    SharedRows<P, Code> shared(memory + ring.vectors(rows + 2 * R));
    const int own = (R + int(threadIdx.y) * ROWS) * T::ring_row + T::apron + int(threadIdx.x);

    const Source<typename P::real> &source = job.source;
    const int x = left - T::rim_x + int(threadIdx.x) * W;
    const int y = front - T::rim + int(threadIdx.y) * ROWS;
    PatchMask<P, ROWS> mask({max(left, box.low[AXIS_X]) - x, front - y},
                            {min(left + T::columns, box.high[AXIS_X]) - x,
                             min(front + stored_rows, box.high[AXIS_Y]) - y});
    auto *cells = job.to + blockIdx.y * source.variable + x + y * source.row +
                  (bottom - 2 * T::depth) * source.plane; // of the plane that the last step gives

    Column<P, ROWS> column[STEPS] = {};
    constexpr int UNROLL = TAKES_LARGEST ? 1 : Code::unroll; // keeps the build short
#pragma unroll UNROLL
    for (int k = 0; k < planes; k++, cells += source.plane) {
        // A star needs only planes that every step has already computed, so one barrier is enough.
        if constexpr (!P::box) {
            UNROLLED for (int step = 1; step < STEPS; step++) {
                shared.publish(k % 2, step, column[step].behind[R]);
            }
        }
        ring.advance(k);
        Patch<P, ROWS> patch = first_step<P, Code>(column[0], ring, own, job.scale);
        UNROLLED for (int step = 1; step < STEPS; step++) {
            if constexpr (P::box) {
                shared.publish(k % 2, step, patch);
                __syncthreads();
            }
            Window<P, ROWS> window = window_of(column[step].focus(patch),
                                               [&](int y) { return shared.row(k % 2, step, y); });
            shuffle_sides(window);
            patch = column[step].advance(patch, window, job.scale);
        }
        if (k < 2 * T::depth)
            continue;
        mask.template store_vectors<KEPT>(patch, cells, source.row);
        if (mask.narrow()) {
            mask.bits = opaque(mask.bits);
            mask.store_cells(patch, cells, 1, source.row);
        }
        if constexpr (TAKES_LARGEST)
            raise_largest(job.sums, patch, mask);
    }
}

// Each layer of blocks repeats some planes, and a last wave that is not full wastes SMs.
inline int quickest_height(const Tiles &tiles, int most, int repeated, int multiprocessors) {
    const int64_t mean = divide_up(tiles.planes, tiles.count);
    int64_t best = 1, least = INT64_MAX;
    for (int64_t height = smaller(mean, most); height >= 1; height--) {
        const int64_t waves = divide_up(tiles.count * divide_up(mean, height), multiprocessors);
        if (waves * (height + repeated) < least) {
            least = waves * (height + repeated);
            best = height;
        }
    }
    return (int)best;
}

template <typename P, typename Code> void fused_load_kernel(const CudaKernels *kernels) {
    using T = FusedTile<P, Code>;
    for (const auto kernel : {fused_kernel<P, Code, false>, fused_kernel<P, Code, true>}) {
        CUDA_CHECK(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                        T::shared_bytes(T::warps(kernels))));
        load_kernel(kernel);
    }
}

template <typename P, typename Code>
void fused_launch_boxes(const CudaKernels *kernels, cudaStream_t stream, const Sweep *sweep,
                        int most_planes, const void *from, void *to) {
    using real = typename P::real;
    using T = FusedTile<P, Code>;
    const int warps = T::warps(kernels);
    const Tiles tiles = tiles_of<P>(sweep, [&](int64_t) {
        return int2{T::columns, T::rows(kernels)};
    });
    const int planes = quickest_height(tiles, most_planes, 2 * T::depth, kernels->multiprocessors);
    const FusedArguments<real> job = {
        source_of<real>(kernels, sweep->layout, from, T::ring_row * T::W,
                        warps * T::ROWS + 2 * T::R),
        blocks_of<P>(tiles, planes, INT_MAX), (real)kernels->scale,
        static_cast<real *>(to) + sweep->layout->store[STORE_MAIN].view.origin,
        static_cast<Sums *>(sweep->sums)};
    const auto kernel = job.sums ? fused_kernel<P, Code, true> : fused_kernel<P, Code, false>;
    kernel<<<grid_of(job.blocks, sweep), dim3(WARP, warps), T::shared_bytes(warps), stream>>>(job);
    cuda_check(cudaGetLastError(), "launching fused_kernel");
}
