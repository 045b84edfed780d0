// The bulk kernel: one step. The cells around a thread's patch come from the cache,
// where the neighbouring threads have just put them, so there is no shared memory and no barrier.
#pragma once

#include "cuda/sweeps/edges.cuh"
#include "cuda/sweeps/single_step.cuh"

// Fixed at compile time: the rows of a thread's patch, the loop's unrolling, and the threads that
// must fit on an SM, which caps the registers.
template <int ROWS, int UNROLL, int RESIDENT> struct MarchCode {
    static constexpr int rows = ROWS, unroll = UNROLL, resident = RESIDENT;
    static_assert(ROWS <= LAYOUT_SLACK_ROWS, "a patch may hang over the last row");
};

enum { MARCH_MAX_THREADS = 256 };

struct MarchShape {
    int threads_x, threads; // powers of two
    int planes;   // a block's; few, so that it soon frees its SM for a kernel with priority
    int prefetch; // planes ahead, into L2
    int band_kib; // see blocks_of
};

template <typename real> struct MarchArguments : StepArguments<real> {
    EdgeStores edges;
    int prefetch;
};

template <typename P, int ROWS>
DEVICE_FUNCTION void load_window(Window<P, ROWS> &window, const Patch<P, ROWS> &patch,
                                 const typename P::real *cells, int64_t row) {
    constexpr int R = P::radius, W = P::width;
    UNROLLED for (int y = -R; y < ROWS + R; y++) {
        window.set_row(y, y >= 0 && y < ROWS ? patch.row[y] : load_vector<P>(cells + y * row));
        if (!window.needs_sides(y))
            continue;
        if constexpr (R == 1) {
            window.at(-1, y) = __ldg(cells + y * row - 1);
            window.at(W, y) = __ldg(cells + y * row + W);
        } else {
            load_sides(window, y, [&](int n) { return load_vector<P>(cells + y * row + n * W); });
        }
    }
}

template <typename P, typename Code>
__global__ void __launch_bounds__(MARCH_MAX_THREADS, Code::resident / MARCH_MAX_THREADS)
    bulk_kernel(const __grid_constant__ MarchArguments<typename P::real> job) {
    using real = typename P::real;
    constexpr int R = P::radius, W = P::width, ROWS = Code::rows;

    const TiledBox &box = job.blocks.own_box();
    const int3 corner = block_corner<P>(box);
    const int along = int(threadIdx.x) * W; // the tile's rows, end to end
    const int x = corner.x + (along & (box.columns - 1));
    const int y = corner.y + (along >> (31 - __clz(box.columns))) * ROWS;
    int z = corner.z;
    const int planes = min(box.planes, box.high[AXIS_Z] - z);
    if (x >= box.high[AXIS_X] || y >= box.high[AXIS_Y])
        return;

    const real *field = job.from + blockIdx.y * job.variable;
    const real *cell = field + x + y * job.row + z * job.plane;
    const bool near_edge = P::edge_stores && at_edge<P>(job.edges, x);
    const auto edge = [&](int x, int z) {
        return field + x * job.edges.column + y + z * job.edges.plane;
    };
    PatchOutput<P, ROWS> output(job, box, x, y);

    // Feeds the column the plane that lies `ahead` of z.
    Column<P, ROWS> column = {};
    const auto advance = [&](int ahead) {
        const Patch<P, ROWS> newest = load_patch<P, ROWS>(cell + ahead * job.plane, job.row);
        const int focus = ahead - column.lag;
        Window<P, ROWS> window;
        load_window(window, column.focus(newest), cell + focus * job.plane, job.row);
        if (near_edge) {
            const int first = opaque(x);
            load_x_ghosts(window, job.edges, edge(first, z + focus), first);
        }
        return column.advance(newest, window, job.scale);
    };

    // What the thread will need `ahead` planes from now.
    const auto prefetch = [&](int ahead) {
        prefetch_patch<ROWS>(cell + (R + ahead) * job.plane, job.row);
        output.prefetch(cell + ahead * job.plane, z + ahead);
    };

    NOT_UNROLLED for (int k = 0; k < min(job.prefetch, planes); k++) {
        prefetch(k);
    }
    UNROLLED for (int k = -R; k < R; k++) {
        if constexpr (P::box)
            advance(k);
        else
            column.keep(load_patch<P, ROWS>(cell + k * job.plane, job.row));
    }

#pragma unroll Code::unroll
    for (int left = planes; left > 0; left--, cell += job.plane, z++) {
        if (job.prefetch && left > job.prefetch)
            prefetch(job.prefetch);
        output.put(
            advance(R), [&] { return load_patch<P, ROWS>(cell, job.row); }, cell, z);
    }
    output.finish();
}

// A narrow box gets narrow blocks.
template <typename P, typename Code> Tiles march_tiles(const Sweep *sweep, MarchShape shape) {
    return tiles_of<P>(sweep, [&](int64_t vectors) {
        int threads_x = shape.threads_x;
        while (threads_x / 2 >= vectors)
            threads_x /= 2;
        return int2{threads_x * P::width, shape.threads / threads_x * Code::rows};
    });
}

// A small box gets short blocks, to keep the device full. Ranks that share a GPU get on best if
// each has one wave of large blocks for its share, unless those would be too tall for L2. Sharing
// L2, they also lose more by the planes that the shortest blocks read twice.
template <typename P, typename Code>
MarchShape fitted_shape(const CudaKernels *kernels, const Sweep *sweep, MarchShape shape) {
    enum { BLOCKS_PER_SM = 4, SHARED_BLOCKS_PER_SM = 5, TALLEST_WAVE = 32, SHORTEST_SHARED = 4 };
    enum { SHELL_PLANES = 4 }; // a shell's blocks have many rows, and L2 must hold their planes
    const auto one_wave = [&](MarchShape of, int blocks_per_sm) {
        const int64_t planes = march_tiles<P, Code>(sweep, of).planes;
        return larger(1, planes / (blocks_per_sm * kernels->multiprocessors));
    };
    if (sweep->box_count > 1)
        shape.planes = std::min<int>(shape.planes, SHELL_PLANES);
    if (!kernels->shares_gpu) {
        shape.planes = (int)smaller(shape.planes, one_wave(shape, BLOCKS_PER_SM));
        return shape;
    }
    MarchShape large = shape;
    if (shape.threads < MARCH_MAX_THREADS) {
        large.threads_x *= 2;
        large.threads *= 2;
    }
    large.planes = (int)smaller(one_wave(large, SHARED_BLOCKS_PER_SM), TALLEST_WAVE + 1);
    shape.planes = std::max<int>(shape.planes, SHORTEST_SHARED);
    return large.planes <= TALLEST_WAVE ? large : shape;
}

template <typename P, typename Code>
void march_launch(const CudaKernels *kernels, cudaStream_t stream, const Sweep *sweep,
                  MarchShape tuned, const void *from, void *to) {
    using real = typename P::real;
    const MarchShape shape = fitted_shape<P, Code>(kernels, sweep, tuned);
    const int planes = kernels->planes_per_block ? kernels->planes_per_block : shape.planes;
    const Blocks blocks = blocks_of<P>(march_tiles<P, Code>(sweep, shape), planes, shape.band_kib);
    const MarchArguments<real> job = {step_arguments<real>(kernels, sweep, blocks, from, to),
                                      edge_stores_of(sweep->layout), shape.prefetch};
    launch("launching bulk_kernel", bulk_kernel<P, Code>, grid_of(blocks, sweep), shape.threads,
           stream, job);
}
