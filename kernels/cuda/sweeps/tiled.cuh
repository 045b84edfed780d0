// One step of a wide star. Through the cache, each block would fetch its deep rim from L2 again,
// and L2 would set the pace. So a block takes a large tile, and shares each plane in shared memory.
//
// A thread's own cells arrive one radius ahead of the plane that is being updated, and go into its
// column. The tile's rim is fetched only when its plane's turn comes. By then the neighbouring
// tiles have brought it into L2, so it costs no DRAM traffic. The fused kernel's ring fetches whole
// planes, and would read a fifth to a third more.
#pragma once

#include "cuda/sweeps/single_step.cuh"

#include <cuda_pipeline.h>

// Fixed at compile time: a block's warps, the rows of each thread's patch, the loop's unrolling,
// and the planes in shared memory. A warp spans the tile's width.
template <int WARPS, int ROWS, int UNROLL, int STAGES> struct TiledCode {
    static constexpr int warps = WARPS, rows = ROWS, unroll = UNROLL, stages = STAGES;
    static constexpr int resident = 2; // on an SM, so that one computes while the other starts
    static_assert(ROWS <= LAYOUT_SLACK_ROWS, "a patch may hang over the last row");
};

struct TiledShape {
    int planes;   // a block's; few, so that L2 still has those that the next block needs too
    int band_kib; // see blocks_of
};

// A stage is one plane of a tile with its rim, in vectors.
template <typename P, typename Code> struct Stage {
    static_assert(!P::box && P::stepping == FIRST_ORDER,
                  "no corners, and nothing but u is fetched");
    static constexpr int R = P::radius, W = P::width, threads = WARP * Code::warps;
    static constexpr int rows = Code::warps * Code::rows;
    static constexpr int side = (R + W - 1) / W, pitch = WARP + 2 * side;
    static constexpr int vectors = pitch * (rows + 2 * R);
    static constexpr int rim = 2 * R * WARP + 2 * side * rows;
    static constexpr int rim_turns = (rim + threads - 1) / threads;

    static constexpr DEVICE_FUNCTION int slot(int vector, int row) {
        return (R + row) * pitch + side + vector;
    }

    // The n-th vector of the rim: first the rows on both sides, then the columns.
    static DEVICE_FUNCTION int2 in_rim(int n) {
        const int column = n - 2 * R * WARP;
        if (column < 0)
            return {n % WARP, n / WARP - R + (n / WARP < R ? 0 : rows)};
        const int out = column % (2 * side);
        return {out - side + (out < side ? 0 : WARP), column / (2 * side)};
    }
};

// Fetches one stage after another, each while the earlier ones are being computed.
template <typename P, typename Code> class Stages {
    using S = Stage<P, Code>;
    using real = typename P::real;
    const StepArguments<real> &job;
    Vector<P> *const memory;
    const int own_slot, own_rows;
    int rim_slot[S::rim_turns];     // negative where the box needs none
    int64_t rim_from[S::rim_turns]; // from the thread's patch
    int stage = 0;

    DEVICE_FUNCTION void fetch(int into, const real *cells, bool wanted) {
        Vector<P> *to = memory + into * S::vectors;
        if (wanted) {
            UNROLLED for (int r = 0; r < Code::rows; r++) {
                if (r < own_rows)
                    __pipeline_memcpy_async(to + own_slot + r * S::pitch,
                                            cells + S::R * job.plane + r * job.row, 16);
            }
            UNROLLED for (int turn = 0; turn < S::rim_turns; turn++) {
                if (rim_slot[turn] >= 0)
                    __pipeline_memcpy_async(to + rim_slot[turn], cells + rim_from[turn], 16);
            }
        }
        __pipeline_commit();
    }

  public:
    static constexpr int AHEAD = Code::stages - 1;

    // `needed` is the columns and rows from the tile's corner that the box's stencils reach.
    DEVICE_FUNCTION Stages(const StepArguments<real> &job, Vector<P> *memory, int2 needed)
        : job(job), memory(memory), own_slot(S::slot(threadIdx.x, threadIdx.y * Code::rows)),
          own_rows(int(threadIdx.x) * S::W < needed.x ? needed.y - int(threadIdx.y) * Code::rows
                                                      : 0) {
        UNROLLED for (int turn = 0; turn < S::rim_turns; turn++) {
            const int n = turn * S::threads + threadIdx.y * WARP + threadIdx.x;
            const int2 at = S::in_rim(n);
            const bool wanted = n < S::rim && at.x * S::W < needed.x && at.y < needed.y;
            rim_slot[turn] = wanted ? S::slot(at.x, at.y) : -1;
            rim_from[turn] =
                (at.x - int(threadIdx.x)) * S::W + (at.y - int(threadIdx.y) * Code::rows) * job.row;
        }
    }

    // Fills the column up to the first plane's last neighbour but one.
    DEVICE_FUNCTION void start(Column<P, Code::rows> &column, const real *cells, int planes) {
        UNROLLED for (int k = 0; k < 2 * S::R; k++) {
            UNROLLED for (int r = 0; r < Code::rows; r++) {
                if (r < own_rows)
                    column.behind[k].row[r] =
                        load_vector<P>(cells + (k - S::R) * job.plane + r * job.row);
            }
        }
        UNROLLED for (int k = 0; k < AHEAD; k++) {
            fetch(k, cells + k * job.plane, k < planes);
        }
    }

    // Takes the thread's newest patch out of the next stage, and puts `focus` in its place, among
    // the rim of that plane. Returns where that is, once all threads have done so.
    DEVICE_FUNCTION const Vector<P> *advance(Patch<P, Code::rows> &newest,
                                             const Patch<P, Code::rows> &focus, const real *cells,
                                             int planes_left) {
        Vector<P> *own = memory + stage * S::vectors + own_slot;
        __pipeline_wait_prior(AHEAD - 1);
        UNROLLED for (int r = 0; r < Code::rows; r++) {
            newest.row[r] = own[r * S::pitch];
            own[r * S::pitch] = focus.row[r];
        }
        __syncthreads();
        fetch(stage ? stage - 1 : AHEAD, cells + AHEAD * job.plane, AHEAD < planes_left);
        stage = stage < AHEAD ? stage + 1 : 0;
        return own;
    }
};

template <typename P, typename Code>
__global__ void __launch_bounds__(Stage<P, Code>::threads, Code::resident)
    tiled_kernel(const __grid_constant__ StepArguments<typename P::real> job) {
    using S = Stage<P, Code>;
    constexpr int R = P::radius, ROWS = Code::rows;
    __shared__ Vector<P> memory[Code::stages * S::vectors];

    const TiledBox &box = job.blocks.own_box();
    const int3 corner = block_corner<P>(box);
    const int x = corner.x + int(threadIdx.x) * P::width, y = corner.y + int(threadIdx.y) * ROWS;
    const int top = min(corner.z + box.planes, box.high[AXIS_Z]);
    if (corner.y >= box.high[AXIS_Y])
        return;

    // Threads beyond the box may still hold cells that their neighbours need.
    const bool inside = x < box.high[AXIS_X] && y < box.high[AXIS_Y];
    const auto *cells =
        job.from + blockIdx.y * job.variable + x + y * job.row + corner.z * job.plane;
    Stages<P, Code> stages(job, memory,
                           {box.high[AXIS_X] + R - corner.x, box.high[AXIS_Y] + R - corner.y});
    Column<P, ROWS> column = {};
    stages.start(column, cells, top - corner.z);
    PatchOutput<P, ROWS> output(job, box, x, y);

#pragma unroll Code::unroll
    for (int z = corner.z; z < top; z++, cells += job.plane) {
        Patch<P, ROWS> newest;
        const Patch<P, ROWS> focus = column.focus(newest);
        const Vector<P> *own = stages.advance(newest, focus, cells, top - z);
        Window<P, ROWS> window = window_of(focus, [&](int r) { return own[r * S::pitch]; });
        UNROLLED for (int r = 0; r < ROWS; r++) {
            load_sides(window, r, [&](int n) { return own[r * S::pitch + n]; });
        }
        const Patch<P, ROWS> next = column.advance(newest, window, job.scale);
        if (inside)
            output.put(
                next, [&] { return focus; }, cells, z);
    }
}

// In a shell or a small box, most of a tile's threads would have nothing to do.
template <typename P, typename Code> bool fills_tiles(const Sweep *sweep) {
    using S = Stage<P, Code>;
    return sweep->box_count == 1 && 2 * box_size(sweep->box[0], AXIS_X) > WARP * S::W &&
           2 * box_size(sweep->box[0], AXIS_Y) > S::rows;
}

template <typename P, typename Code>
void tiled_launch(const CudaKernels *kernels, cudaStream_t stream, const Sweep *sweep,
                  TiledShape shape, const void *from, void *to) {
    using S = Stage<P, Code>;
    const Tiles tiles = tiles_of<P>(sweep, [](int64_t) { return int2{WARP * S::W, S::rows}; });
    const int64_t wave = divide_up(tiles.planes, Code::resident * kernels->multiprocessors);
    const Blocks blocks = blocks_of<P>(tiles, (int)smaller(wave, shape.planes), shape.band_kib);
    launch("launching tiled_kernel", tiled_kernel<P, Code>, grid_of(blocks, sweep),
           dim3(WARP, Code::warps), stream,
           step_arguments<typename P::real>(kernels, sweep, blocks, from, to));
}
