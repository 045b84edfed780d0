// A pass over whole arrays. A block takes one of vector_parts(), and a warp takes a row at a time.
#include "cuda/sweeps/dispatch.cuh"
#include "physics/vector_math.h"

enum { WARP = 32, WARPS = 8 };

// A thread's share of a sum.
struct RunningSum {
    Sum sum = {};
    double to_top_bin = 0;

    DEVICE_FUNCTION void add(double term) {
        if (fabs(term) > sum.largest)
            to_top_bin = sum_raise(&sum, fabs(term));
        double rest = term * to_top_bin;
        UNROLLED for (int i = 0; i < SUM_BINS; i++) {
            sum.bin[i] += sum_slice(&rest);
        }
    }
};

// The whole block calls it. Only its first thread gets the result.
DEVICE_FUNCTION Sum block_sum(Sum sum) {
    __shared__ Sum shared[WARP * WARPS];
    const unsigned thread = threadIdx.y * WARP + threadIdx.x;
    for (unsigned half = WARP * WARPS / 2; half; half /= 2) {
        if (thread >= half && thread < 2 * half)
            shared[thread] = sum;
        __syncthreads();
        if (thread < half)
            sum_merge(&sum, shared[thread + half]);
    }
    __syncthreads(); // before the next sum uses that memory
    return sum;
}

template <typename real, VectorPass PASS, bool WRITES, int SUMS>
__global__ void __launch_bounds__(WARP *WARPS)
    vector_kernel(const __grid_constant__ VectorJob job) {
    const int64_t rows = vector_rows(&job.layout), last = rows * (blockIdx.x + 1) / gridDim.x;
    RunningSum running[MAX_SUMS];
    for (int64_t number = rows * blockIdx.x / gridDim.x + threadIdx.y; number < last;
         number += WARPS) {
        const VectorRow row = vector_row(&job, number);
        const int64_t end = WRITES ? row.end : row.owned_end;
        for (int64_t i = row.begin + threadIdx.x; i < end; i += WARP) {
            const Terms terms =
                vector_update(PASS, &job, i, row.to_weight, (real)job.alpha, (real)job.beta);
            if (SUMS > 0 && i < row.owned_end)
                running[0].add(terms.first);
            if (SUMS > 1 && i < row.owned_end)
                running[1].add(terms.second);
        }
    }
    UNROLLED for (int n = 0; n < MAX_SUMS; n++) {
        const Sum sum = n < SUMS ? block_sum(running[n].sum) : Sum{};
        if (!threadIdx.x && !threadIdx.y)
            job.sums[blockIdx.x][n] = sum;
    }
}

#define KERNEL_OF(id, writes, sums) vector_kernel<real, id, writes, sums>,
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
    launch("launching vector_kernel", kernel_for(kernels, job->pass), vector_parts(&job->layout),
           dim3(WARP, WARPS), stream, *job);
}
