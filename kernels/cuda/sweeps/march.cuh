// The bulk kernel: one step over one box. The cells around a thread's patch come from the cache,
// where the neighbouring threads have just put them, so there is no shared memory and no barrier.
#pragma once

#include "cuda/sweeps/column.cuh"

#include <algorithm>

// Fixed at compile time: the rows of a thread's patch, the loop's unrolling, and the threads that
// must fit on an SM, which caps the registers.
template <int ROWS, int UNROLL, int RESIDENT> struct MarchCode {
    static constexpr int rows = ROWS, unroll = UNROLL, resident = RESIDENT;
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
    int64_t to;                      // from `from`, which saves each thread a pointer
    int64_t row, plane, variable;    // strides of the main store
    int low[AXES], high[AXES];       // the box
    int columns, edge_copies;        // owned; repeated in each edge store
    int64_t low_edge, high_edge;     // the edge stores' origins, from the main store's
    int64_t edge_column, edge_plane; // their strides
    int planes, prefetch;
    unsigned tiles_x, band_tiles_y, tiles_z;
    real scale;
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
            UNROLLED for (int out = 0; out < R; out += W) {
                const Vector<P> west = load_vector<P>(cells + y * row - out - W);
                const Vector<P> east = load_vector<P>(cells + y * row + out + W);
                UNROLLED for (int i = 0; i < W && out + i < R; i++) {
                    window.at(-1 - out - i, y) = west.at[W - 1 - i];
                    window.at(W + out + i, y) = east.at[i];
                }
            }
        }
    }
}

// Hides a value from the optimiser. The compiler would otherwise work out every address and
// condition of the rare edge paths before the loop, and hold them in registers in every thread.
DEVICE_FUNCTION int opaque(int value) {
    asm volatile("" : "+r"(value));
    return value;
}

// Adding job.low_edge or job.high_edge to `edge` gives the patch's first cell in that edge store.
template <typename P, int ROWS, typename real = typename P::real>
DEVICE_FUNCTION void load_x_ghosts(Window<P, ROWS> &window, const MarchArguments<real> &job,
                                   const real *edge, int x) {
    constexpr int R = P::radius;
    UNROLLED for (int i = -R; i < P::width + R; i++) {
        const bool ghost = i < 0 ? x + i < 0 : i > 0 && unsigned(x + i - job.columns) < R;
        const real *column = edge + (i < 0 ? job.low_edge : job.high_edge) + i * job.edge_column;
        UNROLLED for (int y = -R; y < ROWS + R; y++) {
            if (window.needs_sides(y) && ghost)
                window.at(i, y) = __ldg(column + y);
        }
    }
}

template <typename P, typename real = typename P::real>
DEVICE_FUNCTION void store_edge_copies(const Vector<P> &vector, const MarchArguments<real> &job,
                                       real *edge, int x) {
    UNROLLED for (int i = 0; i < P::width; i++) {
        if (x + i < min(job.edge_copies, job.columns))
            edge[job.low_edge + i * job.edge_column] = vector.at[i];
        if (unsigned(job.columns - 1 - x - i) < unsigned(job.edge_copies))
            edge[job.high_edge + i * job.edge_column] = vector.at[i];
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
    const bool at_edge =
        job.edge_copies && (x < job.edge_copies || x + W > job.columns - job.edge_copies);
    const auto edge = [&](int x, int z) {
        return field + x * job.edge_column + y + z * job.edge_plane;
    };
    const auto in_new_level = [&](const real *old) { return const_cast<real *>(old) + job.to; };

    // Feeds the column the plane that lies `ahead` of z.
    Column<P, ROWS> column = {};
    const auto advance = [&](int ahead) {
        const Patch<P, ROWS> newest = load_patch<P, ROWS>(cell + ahead * job.plane, job.row);
        const int focus = ahead - column.lag;
        Window<P, ROWS> window;
        load_window(window, column.focus(newest), cell + focus * job.plane, job.row);
        if (at_edge) {
            const int first = opaque(x);
            load_x_ghosts(window, job, edge(first, z + focus), first);
        }
        return column.advance(newest, window, job.scale);
    };

#pragma unroll 1
    for (int k = 0; k < min(job.prefetch, planes); k++)
        prefetch_patch<ROWS>(cell + (R + k) * job.plane, job.row);
    UNROLLED for (int k = -R; k < R; k++) {
        if constexpr (P::box)
            advance(k);
        else
            column.keep(load_patch<P, ROWS>(cell + k * job.plane, job.row));
    }

#pragma unroll Code::unroll
    for (int left = planes; left > 0; left--, cell += job.plane, z++) {
        if (job.prefetch && left > job.prefetch)
            prefetch_patch<ROWS>(cell + (R + job.prefetch) * job.plane, job.row);
        const Patch<P, ROWS> next = advance(R);
        UNROLLED for (int r = 0; r < ROWS; r++) {
            if (r > 0 && y + r >= job.high[AXIS_Y])
                break;
            store_vector(in_new_level(cell + r * job.row), next.row[r], job.low[AXIS_X] - x,
                         job.high[AXIS_X] - x);
            if (at_edge) {
                const int first = opaque(x);
                store_edge_copies(next.row[r], job, in_new_level(edge(first, z) + r), first);
            }
        }
    }
}

template <typename P, typename Code>
void march_launch_box(const CudaKernels *kernels, cudaStream_t stream, const Sweep *sweep, Box box,
                      MarchShape shape, const void *from, void *to) {
    using real = typename P::real;
    const Layout *layout = sweep->layout;
    const View &main = layout->store[STORE_MAIN].view, &low = layout->store[STORE_LOW_EDGE].view;

    // A narrow box gets narrow blocks, and a small one short blocks, to keep the device full.
    const int64_t vectors = divide_up(box.high[AXIS_X] - (box.low[AXIS_X] & -P::width), P::width);
    while (shape.threads_x / 2 >= vectors)
        shape.threads_x /= 2;
    const dim3 block(shape.threads_x, shape.threads / shape.threads_x);
    const int64_t tile_rows = block.y * Code::rows;
    const int64_t tiles_x = divide_up(vectors, block.x);
    const int64_t tiles_y = divide_up(box_size(box, AXIS_Y), tile_rows);
    const int64_t tile_planes =
        tiles_x * tiles_y * box_size(box, AXIS_Z) * sweep->layout->variables;
    const int planes = kernels->planes_per_block
                           ? kernels->planes_per_block
                           : (int)std::clamp<int64_t>(tile_planes / (4 * kernels->multiprocessors),
                                                      1, shape.planes);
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
        (int)layout->size[AXIS_X],
        layout->edge_copies,
        low.origin - main.origin,
        layout->store[STORE_HIGH_EDGE].view.origin - main.origin,
        low.stride[AXIS_X],
        low.stride[AXIS_Z],
        planes,
        shape.prefetch,
        (unsigned)tiles_x,
        (unsigned)band_tiles_y,
        (unsigned)tiles_z,
        (real)kernels->scale};
    const dim3 grid(grid_blocks(tiles_x * band_tiles_y * tiles_z * bands), sweep->layout->variables,
                    1 + sweep->extra_runs);
    bulk_kernel<P, Code><<<grid, block, 0, stream>>>(job);
    cuda_check(cudaGetLastError(), "launching bulk_kernel");
}
