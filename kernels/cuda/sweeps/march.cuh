// The bulk kernel: one step over one box. The cells around a thread's patch come from the cache,
// where the neighbouring threads have just put them, so there is no shared memory and no barrier.
#pragma once

#include "cuda/sweeps/images.cuh"
#include "cuda/sweeps/sums.cuh"
#include "physics/leapfrog.h"

// Fixed at compile time: the rows of a thread's patch, the loop's unrolling, and the threads that
// must fit on an SM, which caps the registers.
template <int ROWS, int UNROLL, int RESIDENT> struct MarchCode {
    static constexpr int rows = ROWS, unroll = UNROLL, resident = RESIDENT;
    static_assert(ROWS <= LAYOUT_SLACK_ROWS, "a patch may hang over the last row");
};

enum { MARCH_MAX_THREADS = 256 };

struct MarchShape {
    int threads_x, threads;
    int planes;   // a block's; few, so that it soon frees its SM for a kernel with priority
    int prefetch; // planes ahead, into L2
    int band_kib; // of one plane; see march_tile
};

template <typename real> struct MarchArguments {
    const real *from;
    int64_t to;                   // from `from`, which saves each thread a pointer
    int64_t row, plane, variable; // strides of the main store
    int low[AXES], high[AXES];    // the box
    EdgeStores edges;
    int planes, prefetch;
    unsigned tiles_x, band_tiles_y, tiles_z;
    real scale;
    Images images;
    Weights weights;
    Sums *dot;
};

// Blocks go through the box in bands of rows, each from bottom to top. A band is narrow enough
// that the planes which two blocks share are still in L2 when the second one wants them.
template <typename real> DEVICE_FUNCTION uint3 march_tile(const MarchArguments<real> &job) {
    const unsigned row = blockIdx.x / job.tiles_x, layer = row / job.band_tiles_y;
    const unsigned band = layer / job.tiles_z;
    return {blockIdx.x - row * job.tiles_x, row + (band - layer) * job.band_tiles_y,
            layer - band * job.tiles_z};
}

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

// Adding `low` or `high` to `edge` gives the patch's first cell in that edge store.
template <typename P, int ROWS, typename real = typename P::real>
DEVICE_FUNCTION void load_x_ghosts(Window<P, ROWS> &window, const EdgeStores &edges,
                                   const real *edge, int x) {
    constexpr int R = P::radius;
    UNROLLED for (int i = -R; i < P::width + R; i++) {
        const bool ghost = i < 0 ? x + i < 0 : i > 0 && unsigned(x + i - edges.columns) < R;
        const real *column = edge + (i < 0 ? edges.low : edges.high) + i * edges.column;
        UNROLLED for (int y = -R; y < ROWS + R; y++) {
            if (window.needs_sides(y) && ghost)
                window.at(i, y) = __ldg(column + y);
        }
    }
}

template <typename real> DEVICE_FUNCTION const real *weight_at(const Weights &weights, int3 at) {
    return static_cast<const real *>(weights.origin) + at.x + at.y * weights.row +
           at.z * weights.plane;
}

// `patch` comes in as the equation's update. The new level still holds the step before.
template <typename P, int ROWS, typename real = typename P::real>
DEVICE_FUNCTION void leap_patch(Patch<P, ROWS> &patch, const MarchArguments<real> &job,
                                const real *cells, int3 at) {
    const Patch<P, ROWS> u = load_patch<P, ROWS>(cells, job.row),
                         weight =
                             load_patch<P, ROWS>(weight_at<real>(job.weights, at), job.weights.row);
    UNROLLED for (int y = 0; y < ROWS; y++) {
        // Not load_vector(), which is for memory that the kernel never writes.
        const auto previous = *reinterpret_cast<const Vector<P> *>(cells + job.to + y * job.row);
        UNROLLED for (int x = 0; x < P::width; x++) {
            real &value = patch.row[y].at[x];
            value = leapfrog(u.row[y].at[x], previous.at[x], weight.row[y].at[x], value);
        }
    }
}

template <typename P, int ROWS>
DEVICE_FUNCTION void add_products(RunningSum &dot, const Patch<P, ROWS> &from,
                                  const Patch<P, ROWS> &to, PatchMask<P, ROWS> mask) {
    UNROLLED for (int y = 0; y < ROWS; y++) {
        UNROLLED for (int x = 0; x < P::width; x++) {
            dot.add(mask.has(x, y) ? (double)from.row[y].at[x] * to.row[y].at[x] : 0);
        }
    }
}

template <typename P, typename Code>
__global__ void __launch_bounds__(MARCH_MAX_THREADS, Code::resident / MARCH_MAX_THREADS)
    bulk_kernel(const __grid_constant__ MarchArguments<typename P::real> job) {
    using real = typename P::real;
    constexpr int R = P::radius, W = P::width, ROWS = Code::rows;

    const uint3 tile = march_tile(job);
    const int x = (job.low[AXIS_X] & -W) + int(tile.x * blockDim.x + threadIdx.x) * W;
    const int y = job.low[AXIS_Y] + int(tile.y * blockDim.y + threadIdx.y) * ROWS;
    int z = job.low[AXIS_Z] + int(tile.z) * job.planes;
    const int planes = min(job.planes, job.high[AXIS_Z] - z);
    if (x >= job.high[AXIS_X] || y >= job.high[AXIS_Y])
        return;

    const real *field = job.from + blockIdx.y * job.variable;
    const real *cell = field + x + y * job.row + z * job.plane;
    const bool near_edge = P::stepping != SECOND_ORDER && at_edge<P>(job.edges, x);
    const auto edge = [&](int x, int z) {
        return field + x * job.edges.column + y + z * job.edges.plane;
    };
    const auto in_new_level = [&](const real *old) { return const_cast<real *>(old) + job.to; };

    const PatchMask<P, ROWS> mask({job.low[AXIS_X] - x, 0},
                                  {job.high[AXIS_X] - x, job.high[AXIS_Y] - y});
    const unsigned images = fills_faces(R, 1) ? images_met(job.images, x, y, mask) : 0;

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
        if constexpr (P::stepping == SECOND_ORDER) {
            prefetch_patch<ROWS>(in_new_level(cell) + ahead * job.plane, job.row);
            if (job.weights.plane) // or every thread would ask L2 for the same few lines
                prefetch_patch<ROWS>(weight_at<real>(job.weights, {x, y, z + ahead}),
                                     job.weights.row);
        }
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

    const bool dots = P::stepping == ITERATIVE && job.dot && !blockIdx.z; // not in the extra runs
    RunningSum dot;
#pragma unroll Code::unroll
    for (int left = planes; left > 0; left--, cell += job.plane, z++) {
        if (job.prefetch && left > job.prefetch)
            prefetch(job.prefetch);
        Patch<P, ROWS> next = advance(R);
        if constexpr (P::stepping == SECOND_ORDER)
            leap_patch(next, job, cell, {x, y, z});
        if (dots)
            add_products(dot, load_patch<P, ROWS>(cell, job.row), next, mask);
        if constexpr (fills_faces(R, 1)) {
            mask.store_vectors(next, in_new_level(cell), job.row);
            store_images(job.images, images, next, mask, in_new_level(field), {x, y, z});
        } else {
            UNROLLED for (int r = 0; r < ROWS; r++) {
                if (r > 0 && y + r >= job.high[AXIS_Y])
                    break;
                store_vector(in_new_level(cell + r * job.row), next.row[r], job.low[AXIS_X] - x,
                             job.high[AXIS_X] - x);
                if (near_edge) {
                    const int first = opaque(x);
                    store_edge_copies(next.row[r], job.edges, in_new_level(edge(first, z) + r),
                                      first);
                }
            }
        }
    }
    if (dots)
        dot.flush(job.dot, 0);
}

// A small box gets short blocks, to keep the device full. Ranks that share a GPU get on best if
// each has one wave of blocks for its share, unless those would be too tall for L2. Sharing L2,
// they also lose more by the planes that the shortest blocks read twice.
inline int march_planes(const CudaKernels *kernels, int64_t tile_planes, MarchShape shape) {
    enum { BLOCKS_PER_SM = 4, TALLEST_WAVE = 32, SHORTEST_SHARED = 4 };
    const int64_t wave = larger(1, tile_planes / (BLOCKS_PER_SM * kernels->multiprocessors));
    if (kernels->planes_per_block)
        return kernels->planes_per_block;
    if (!kernels->shares_gpu)
        return (int)smaller(wave, shape.planes);
    return (int)(wave <= TALLEST_WAVE ? wave : larger(shape.planes, SHORTEST_SHARED));
}

template <typename P, typename Code>
void march_launch_box(const CudaKernels *kernels, cudaStream_t stream, const Sweep *sweep, Box box,
                      MarchShape shape, const void *from, void *to) {
    using real = typename P::real;
    const Layout *layout = sweep->layout;
    const View &main = layout->store[STORE_MAIN].view;

    // A narrow box gets narrow blocks.
    const int64_t vectors = divide_up(box.high[AXIS_X] - (box.low[AXIS_X] & -P::width), P::width);
    while (shape.threads_x / 2 >= vectors)
        shape.threads_x /= 2;
    const dim3 block(shape.threads_x, shape.threads / shape.threads_x);
    const int64_t tile_rows = block.y * Code::rows;
    const int64_t tiles_x = divide_up(vectors, block.x);
    const int64_t tiles_y = divide_up(box_size(box, AXIS_Y), tile_rows);
    const int64_t tile_planes =
        tiles_x * tiles_y * box_size(box, AXIS_Z) * sweep->layout->variables;
    const int planes = march_planes(kernels, tile_planes, shape);
    const int64_t tiles_z = divide_up(box_size(box, AXIS_Z), planes);
    const int64_t bands =
        divide_up(tiles_y, larger(1, shape.band_kib * 1024L / (16 * vectors * tile_rows)));
    const int64_t band_tiles_y = divide_up(tiles_y, bands);

    const MarchArguments<real> job = {
        static_cast<const real *>(from) + main.origin,
        ((intptr_t)to - (intptr_t)from) / (intptr_t)sizeof(real),
        main.stride[AXIS_Y],
        main.stride[AXIS_Z],
        main.variable_stride,
        {(int)box.low[AXIS_X], (int)box.low[AXIS_Y], (int)box.low[AXIS_Z]},
        {(int)box.high[AXIS_X], (int)box.high[AXIS_Y], (int)box.high[AXIS_Z]},
        edge_stores_of(layout),
        planes,
        shape.prefetch,
        (unsigned)tiles_x,
        (unsigned)band_tiles_y,
        (unsigned)tiles_z,
        (real)kernels->scale,
        images_of(sweep),
        kernels->weights,
        static_cast<Sums *>(sweep->dot)};
    const dim3 grid(grid_blocks(tiles_x * band_tiles_y * tiles_z * bands), sweep->layout->variables,
                    1 + sweep->extra_runs);
    bulk_kernel<P, Code><<<grid, block, 0, stream>>>(job);
    cuda_check(cudaGetLastError(), "launching bulk_kernel");
}
