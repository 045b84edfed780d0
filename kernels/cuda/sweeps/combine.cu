// Adds up the parts of a global sum in one block, and takes the solver's decision. It is all
// latency, so every load is under way before the first is needed.
#include "cuda/sweeps/dispatch.cuh"
#include "cuda/sweeps/early.cuh"

enum { PARTS = 16, THREADS = 256 };
static_assert((int)SUM_COPIES == PARTS && (int)MOST_IN_A_ROW <= PARTS);

using Word = uint64_t;
constexpr int SCALAR_WORDS = sizeof(Scalars) / sizeof(Word);
static_assert(SCALAR_WORDS <= THREADS - PARTS * MAX_SUMS);

__global__ void __launch_bounds__(THREADS) combine_kernel(const __grid_constant__ CombineJob job) {
    __shared__ Total total[PARTS][MAX_SUMS];
    __shared__ Scalars scalars;
    const Combination &parts = job.combination;
    const int thread = (int)threadIdx.x, part = thread / MAX_SUMS, n = thread % MAX_SUMS;
    const int word = THREADS - 1 - thread;

    await_last_kernel();
    if (job.scalars && word < SCALAR_WORDS)
        ((Word *)&scalars)[word] = ((const Word *)job.scalars)[word];
    if (part < PARTS) { // one warp
        total[part][n] = job.sums                  ? accumulator_total(&job.sums->copy[part][n])
                         : part < parts.from_count ? ((const Total *)parts.from[part])[n]
                                                   : Total{};
        const int count = job.sums ? PARTS : parts.from_count;
        for (int half = PARTS / 2; half; half /= 2) {
            __syncwarp();
            if (part < half && part + half < count)
                total_add(&total[part][n], &total[part + half][n]);
        }
    }
    __syncthreads();

    if (part < parts.to_count)
        ((Total *)parts.to[part])[n] = total[0][n];
    if (job.scalars && !thread) {
        Scalars decided = scalars;
        decide(&decided, job.decision, reduced_of(total[0]));
        *job.scalars = decided;
    }
    for (int i = word; job.sums && i < int(sizeof(Sums) / sizeof(uint4)); i += THREADS)
        ((uint4 *)job.sums)[i] = {};
}

void combine_load(CudaKernels *kernels) {
    kernels->start_early = may_start_early(combine_kernel);
}

void combine_launch(const CudaKernels *kernels, cudaStream_t stream, const CombineJob *job) {
    launch_early("launching combine_kernel", combine_kernel, 1, THREADS, kernels, stream, *job);
}
