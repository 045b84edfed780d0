// Adds up the parts of a global sum in one block, and takes the solver's decision. It is all
// latency, so every load is under way before the first is needed.
#include "cuda/sweeps/dispatch.cuh"
#include "cuda/sweeps/early.cuh"

enum { THREADS = 256 };

using Word = uint64_t;
constexpr int SCALAR_WORDS = sizeof(Scalars) / sizeof(Word);
constexpr int SUM_WORDS = sizeof(Accumulator) / sizeof(Word), COPY_WORDS = MAX_SUMS * SUM_WORDS;
static_assert(COPY_WORDS + SCALAR_WORDS <= THREADS && MOST_IN_A_ROW * MAX_SUMS <= WARP);

// The copies have the same bins, so they add up word by word. They are left empty.
DEVICE_FUNCTION Word take_word(Sums *sums, int word) {
    Word sum = 0, most = 0;
    UNROLLED for (int copy = 0; copy < SUM_COPIES; copy++) {
        const Word value = ((const Word *)sums->copy[copy])[word];
        sum += value;
        most = max(most, value);
    }
    UNROLLED for (int copy = 0; copy < SUM_COPIES; copy++) {
        ((Word *)sums->copy[copy])[word] = 0;
    }
    static_assert(offsetof(Accumulator, largest) == 0);
    return word % SUM_WORDS ? sum : most;
}

__global__ void __launch_bounds__(THREADS) combine_kernel(const __grid_constant__ CombineJob job) {
    __shared__ Accumulator all[MAX_SUMS];
    __shared__ Total total[WARP / MAX_SUMS][MAX_SUMS];
    __shared__ Scalars scalars;
    const Combination &parts = job.combination;
    const int thread = (int)threadIdx.x, part = thread / MAX_SUMS, n = thread % MAX_SUMS;
    const int word = THREADS - 1 - thread;

    await_last_kernel();
    if (job.scalars && word < SCALAR_WORDS)
        ((Word *)&scalars)[word] = ((const Word *)job.scalars)[word];
    if (job.sums && thread < COPY_WORDS)
        ((Word *)all)[thread] = take_word(job.sums, thread);
    if (thread < WARP)
        total[part][n] = part < parts.from_count ? ((const Total *)parts.from[part])[n] : Total{};
    __syncthreads();
    if (thread >= WARP)
        return;

    if (job.sums && !part)
        total[0][n] = accumulator_total(&all[n]);
    NOT_UNROLLED for (int half = WARP / MAX_SUMS / 2; half; half /= 2) {
        if (part < half && part + half < parts.from_count)
            total_add(&total[part][n], &total[part + half][n]);
        __syncwarp();
    }
    if (part < parts.to_count)
        ((Total *)parts.to[part])[n] = total[0][n];
    if (job.scalars && !thread) {
        Scalars decided = scalars;
        decide(&decided, job.decision, reduced_of(total[0]));
        *job.scalars = decided;
    }
}

void combine_load(CudaKernels *kernels) {
    kernels->start_early = may_start_early(combine_kernel);
}

void combine_launch(const CudaKernels *kernels, cudaStream_t stream, const CombineJob *job) {
    launch_early("launching combine_kernel", combine_kernel, 1, THREADS, kernels, stream, *job);
}
