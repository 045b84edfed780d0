// A ring of planes in shared memory, which are fetched while earlier ones are being computed.
// On Hopper, one thread asks the tensor memory accelerator (TMA) for a whole plane. Elsewhere every
// thread copies a share, with cp.async where there is one. Later GPUs have TMA too, but on sm_120
// this instruction compiles to a call into the driver.
#pragma once

#include "cuda/runtime/driver.h"
#include "cuda/sweeps/column.cuh"

#include <cuda_pipeline.h>

#ifndef HAS_TMA // -DHAS_TMA=0 tries the other way on Hopper
#define HAS_TMA (__CUDA_ARCH__ == 900 && CUDA_VERSION >= 12000)
#endif

enum { RING_ALIGNMENT = 128 };

// The main store of the time level that is read.
template <typename real> struct Source {
    struct alignas(64) {
        char bytes[128];
    } tensor_map;
    const real *cells; // its origin
    int64_t row, plane, variable;
    int low[AXES], high[AXES]; // what it holds, with `low` rounded down to a whole vector
};

// The ring's planes will have that many columns and rows.
template <typename real>
Source<real> source_of(const CudaKernels *kernels, const Layout *layout, const void *from,
                       unsigned columns, unsigned rows) {
    const Store &main = layout->store[STORE_MAIN];
    const View &view = main.view;
    Box box = main.cells;
    box.low[AXIS_X] &= -int64_t(16 / sizeof(real));
    Source<real> source = {{},
                           static_cast<const real *>(from) + view.origin,
                           view.stride[AXIS_Y],
                           view.stride[AXIS_Z],
                           view.variable_stride};
    for (int axis = 0; axis < AXES; axis++) {
        source.low[axis] = (int)box.low[axis];
        source.high[axis] = (int)box.high[axis];
    }
#if CUDA_VERSION >= 12000
    if (kernels->has_tma) {
        static const auto encode = DRIVER_FUNCTION(cuTensorMapEncodeTiled, 12000);
        const cuuint64_t size[] = {(cuuint64_t)box_size(box, AXIS_X),
                                   (cuuint64_t)box_size(box, AXIS_Y),
                                   (cuuint64_t)box_size(box, AXIS_Z),
                                   (cuuint64_t)layout->variables},
                         bytes[] = {source.row * sizeof(real), source.plane * sizeof(real),
                                    source.variable * sizeof(real)};
        const cuuint32_t tile[] = {columns, rows, 1, 1}, every[] = {1, 1, 1, 1};
        if (!encode)
            fatal("the driver has no cuTensorMapEncodeTiled");
        if (const CUresult code = encode(
                reinterpret_cast<CUtensorMap *>(&source.tensor_map),
                sizeof(real) == 8 ? CU_TENSOR_MAP_DATA_TYPE_UINT64 : CU_TENSOR_MAP_DATA_TYPE_UINT32,
                4, (real *)from + view_starting_at(view, box).origin, size, bytes, tile, every,
                CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE))
            fatal("cuTensorMapEncodeTiled failed with driver error %d", (int)code);
    }
#endif
    return source;
}

// Planes of VECTORS by `rows`: the newest, the BEHIND before it, and the AHEAD that are on their
// way. Cells outside the main store hold anything.
template <typename P, int VECTORS, int BEHIND, int AHEAD> class Ring {
    using real = typename P::real;
    static constexpr int SLOTS = BEHIND + 1 + AHEAD, LINE = RING_ALIGNMENT / 16;
    static_assert(AHEAD >= 1 && SLOTS * sizeof(uint64_t) <= RING_ALIGNMENT);

    const Source<real> &source;
    uint64_t *arrived; // a barrier for each slot
    Vector<P> *slots;
    int3 corner;
    int rows, planes;
    int newest = -1, lap = 0;

    static __host__ DEVICE_FUNCTION int slot_vectors(int rows) {
        return (VECTORS * rows + LINE - 1) / LINE * LINE;
    }
    static DEVICE_FUNCTION unsigned address(const void *shared) {
        return (unsigned)__cvta_generic_to_shared(shared);
    }

    DEVICE_FUNCTION void fetch(int k, int slot) {
        Vector<P> *to = slots + slot * slot_vectors(rows);
#if HAS_TMA
        if (threadIdx.x || threadIdx.y || k >= planes)
            return;
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                     "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     "  [%2], [%3, {%4, %5, %6, %7}], [%0];" ::"r"(address(arrived + slot)),
                     "r"(16 * VECTORS * rows), "r"(address(to)), "l"(&source.tensor_map),
                     "r"(corner.x - source.low[AXIS_X]), "r"(corner.y - source.low[AXIS_Y]),
                     "r"(corner.z + k - source.low[AXIS_Z]), "r"(blockIdx.y)
                     : "memory");
#else
        const int end = k < planes ? min(rows, source.high[AXIS_Y] - corner.y) : 0;
        const real *from =
            source.cells + blockIdx.y * source.variable + (corner.z + k) * source.plane;
        UNROLLED for (int first = 0; first < VECTORS; first += WARP) {
            const int vector = first + int(threadIdx.x), x = corner.x + vector * P::width;
            if (vector < VECTORS && x >= source.low[AXIS_X] && x < source.high[AXIS_X])
                for (int y = int(threadIdx.y); y < end; y += int(blockDim.y))
                    __pipeline_memcpy_async(to + y * VECTORS + vector,
                                            from + x + (corner.y + y) * source.row, 16);
        }
        __pipeline_commit();
#endif
    }

  public:
    static __host__ DEVICE_FUNCTION int vectors(int rows) {
        return LINE + SLOTS * slot_vectors(rows);
    }

    DEVICE_FUNCTION Ring(const Source<real> &source, Vector<P> *memory, int3 corner, int rows,
                         int planes)
        : source(source), arrived(reinterpret_cast<uint64_t *>(memory)), slots(memory + LINE),
          corner(corner), rows(rows), planes(planes) {
#if HAS_TMA
        if (!threadIdx.y && threadIdx.x < SLOTS)
            asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(address(arrived + threadIdx.x)));
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); // so that TMA sees them
        __syncthreads();
#endif
        UNROLLED for (int k = 0; k < AHEAD; k++) {
            fetch(k, k);
        }
    }

    // Makes plane k the newest. This is also a barrier for the block.
    DEVICE_FUNCTION void advance(int k) {
        if (++newest == SLOTS)
            newest = 0, lap ^= 1;
#if !HAS_TMA
        __pipeline_wait_prior(AHEAD - 1);
#endif
        __syncthreads();
        fetch(k + AHEAD, newest + AHEAD - (newest + AHEAD < SLOTS ? 0 : SLOTS));
#if HAS_TMA
        asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1;"
                     "  @!done bra again; }" ::"r"(address(arrived + newest)),
                     "r"(lap)
                     : "memory");
#endif
    }

    DEVICE_FUNCTION Vector<P> *plane(int behind) const {
        return slots + (newest - behind + (newest < behind ? SLOTS : 0)) * slot_vectors(rows);
    }
};
