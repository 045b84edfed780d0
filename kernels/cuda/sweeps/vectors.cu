// A pass over whole arrays. A row has up to a warp, whose threads take 16 bytes at a time.
#include "cuda/sweeps/dispatch.cuh"
#include "cuda/sweeps/early.cuh"
#include "cuda/sweeps/sums.cuh"
#include "physics/vector_math.h"

enum { THREADS = 128 };

template <typename real, VectorPass PASS, int READS, int WRITES, int SUMS>
DEVICE_FUNCTION void pass_row(const VectorJob &job, const Factors &factors, const VectorRow &row) {
    constexpr int WIDTH = 16 / sizeof(real);
    struct alignas(16) Elements {
        real at[WIDTH];
    };
    const int64_t end = WRITES ? row.end : row.owned_end;
    RunningSum running[MAX_SUMS];
    for (int64_t first = row.begin + threadIdx.x * WIDTH; first < end;
         first += blockDim.x * WIDTH) {
        const auto in_memory = [&](int v) { return (Elements *)((real *)job.vector[v] + first); };
        Elements held[VECTORS] = {};
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            if (READS >> v & 1)
                held[v] = *in_memory(v);
        }
        UNROLLED for (int k = 0; k < WIDTH; k++) {
            const bool owned = first + k < row.owned_end;
            if (!WRITES && !owned)
                break;
            real values[VECTORS];
            UNROLLED for (int v = 0; v < VECTORS; v++) {
                values[v] = held[v].at[k];
            }
            const Terms terms =
                vector_update(PASS, &job, &factors, values, first + k, row.to_weight, owned);
            UNROLLED for (int v = 0; v < VECTORS; v++) {
                held[v].at[k] = values[v];
            }
            if (SUMS > 0 && owned)
                running[0].add(terms.first);
            if (SUMS > 1 && owned)
                running[1].add(terms.second);
        }
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            if (WRITES >> v & 1)
                *in_memory(v) = held[v];
        }
    }
    UNROLLED for (int n = 0; n < SUMS; n++) {
        running[n].flush(job.sums, n);
    }
}

template <typename real, VectorPass PASS, int READS, int WRITES, int SUMS>
__global__ void __launch_bounds__(THREADS) vector_kernel(const __grid_constant__ VectorJob job) {
    const int64_t number = (int64_t)blockIdx.x * blockDim.y + threadIdx.y;
    const VectorRow row = vector_row(&job, number);
    await_last_kernel();
    if (number >= vector_rows(&job.layout))
        return;
    const Factors factors = job.decided ? *job.decided : job.factors;
    if (WRITES & WITH_KEPT && factors.keeps)
        pass_row<real, PASS, READS, WITH_KEPT, 0>(job, factors, row);
    if (!factors.halted)
        pass_row<real, PASS, READS, WRITES & ~WITH_KEPT, SUMS>(job, factors, row);
}

#define KERNEL_OF(...) vector_kernel<real, __VA_ARGS__>,
template <typename real>
constexpr void (*KERNELS[PASS_COUNT])(VectorJob) = {FOR_EACH_VECTOR_PASS(KERNEL_OF)};

static auto kernel_for(const CudaKernels *kernels, int pass) {
    return (kernels->problem.precision == PRECISION_DOUBLE ? KERNELS<double>
                                                           : KERNELS<float>)[pass];
}

void vectors_load(const CudaKernels *kernels) {
    for (int pass = 0; pass < PASS_COUNT; pass++)
        load_kernel(kernel_for(kernels, pass));
}

void vectors_launch(const CudaKernels *kernels, cudaStream_t stream, const VectorJob *job) {
    // A short row takes part of a warp, which leaves fewer lanes idle and fewer sums to flush.
    enum { LEAST_LANES = 8, CELLS_PER_LANE = 8 };
    unsigned lanes = LEAST_LANES;
    while (lanes < WARP && lanes * CELLS_PER_LANE < job->layout.size[AXIS_X])
        lanes *= 2;
    const dim3 block(lanes, THREADS / lanes);
    const int64_t blocks = divide_up(vector_rows(&job->layout), block.y);
    launch_early("launching vector_kernel", kernel_for(kernels, job->pass), grid_blocks(blocks),
                 block, kernels, stream, *job);
}
