// Fills a field from a formula, and compares one with it. Never part of a timed step.
#include "cuda/sweeps/dispatch.cuh"

enum { THREADS = 256, BLOCKS_PER_SM = 16 };

struct FormulaArguments {
    Formula formula; // with its tables on the device
    int64_t size[AXES];
    View view;
};

// Doubles that are not negative sort as their bits do, so an integer atomicMax finds the largest.
struct Totals {
    unsigned long long checksum, difference_bits;
};

template <typename Visit> __device__ void for_each_cell(const FormulaArguments &job, Visit visit) {
    const int64_t *size = job.size, *stride = job.view.stride;
    const int64_t cells = size[AXIS_X] * size[AXIS_Y] * size[AXIS_Z];
    for (int64_t i = (int64_t)blockIdx.x * THREADS + threadIdx.x; i < cells;
         i += (int64_t)gridDim.x * THREADS) {
        const int64_t row = i / size[AXIS_X];
        const int64_t x = i % size[AXIS_X], y = row % size[AXIS_Y], z = row / size[AXIS_Y];
        visit(job.view.origin + x + y * stride[AXIS_Y] + z * stride[AXIS_Z], x, y, z);
    }
}

template <typename real>
__global__ void fill_kernel(const __grid_constant__ FormulaArguments job, real *field) {
    for_each_cell(job, [&](int64_t cell, int64_t x, int64_t y, int64_t z) {
        field[cell] = (real)formula_value(&job.formula, job.size, x, y, z);
    });
}

template <typename real>
__global__ void stats_kernel(const __grid_constant__ FormulaArguments job, const real *field,
                             Totals *totals) {
    unsigned long long checksum = 0;
    double largest = 0;
    for_each_cell(job, [&](int64_t cell, int64_t x, int64_t y, int64_t z) {
        const real value = field[cell];
        uint64_t bits = 0;
        memcpy(&bits, &value, sizeof value);
        checksum += formula_cell_hash(formula_position(&job.formula, x, y, z), bits);
        const double difference = fabs(value - formula_value(&job.formula, job.size, x, y, z));
        largest = isfinite(difference) ? fmax(largest, difference) : INFINITY;
    });
    for (int distance = warpSize / 2; distance > 0; distance /= 2) {
        checksum += __shfl_xor_sync(~0U, checksum, distance);
        largest = fmax(largest, __shfl_xor_sync(~0U, largest, distance));
    }
    if (threadIdx.x % warpSize == 0) {
        atomicAdd(&totals->checksum, checksum);
        atomicMax(&totals->difference_bits, (unsigned long long)__double_as_longlong(largest));
    }
}

// Calls launch(blocks, arguments, totals on the device), and returns the totals.
template <typename Launch>
static Totals with_tables(const CudaKernels *kernels, cudaStream_t stream, const Layout *layout,
                          const Formula *formula, Launch launch) {
    const int64_t *size = layout->size;
    FormulaArguments job = {
        *formula, {size[AXIS_X], size[AXIS_Y], size[AXIS_Z]}, layout->store[STORE_MAIN].view};
    job.view.origin += formula->variable * job.view.variable_stride;

    const size_t entries = formula->terms * (size[AXIS_X] + size[AXIS_Y] + size[AXIS_Z]);
    Totals totals = {}, *on_device = nullptr;
    CUDA_CHECK(cudaMalloc(&on_device, sizeof totals + entries * sizeof(double)));
    CUDA_CHECK(cudaMemsetAsync(on_device, 0, sizeof totals, stream));
    double *table = reinterpret_cast<double *>(on_device + 1);
    for (int axis = 0; axis < AXES && formula->terms; axis++) {
        CUDA_CHECK(cudaMemcpyAsync(table, formula->table[axis],
                                   formula->terms * size[axis] * sizeof(double),
                                   cudaMemcpyHostToDevice, stream));
        job.formula.table[axis] = table;
        table += formula->terms * size[axis];
    }

    const int64_t needed = divide_up(size[AXIS_X] * size[AXIS_Y] * size[AXIS_Z], THREADS);
    launch((unsigned)smaller(needed, BLOCKS_PER_SM * kernels->multiprocessors), job, on_device);
    cuda_check(cudaGetLastError(), "launching a formula kernel");
    CUDA_CHECK(cudaMemcpyAsync(&totals, on_device, sizeof totals, cudaMemcpyDeviceToHost, stream));
    CUDA_CHECK(cudaStreamSynchronize(stream));
    CUDA_CHECK(cudaFree(on_device));
    return totals;
}

void kernels_fill(const CudaKernels *kernels, cudaStream_t stream, const Layout *layout,
                  void *field, const Formula *formula) {
    with_tables(
        kernels, stream, layout, formula,
        [&](unsigned blocks, const FormulaArguments &job, Totals *) {
            if (kernels->problem.precision == PRECISION_DOUBLE)
                fill_kernel<<<blocks, THREADS, 0, stream>>>(job, static_cast<double *>(field));
            else
                fill_kernel<<<blocks, THREADS, 0, stream>>>(job, static_cast<float *>(field));
        });
}

FieldStats kernels_stats(const CudaKernels *kernels, cudaStream_t stream, const Layout *layout,
                         const void *field, const Formula *formula) {
    const Totals totals =
        with_tables(kernels, stream, layout, formula,
                    [&](unsigned blocks, const FormulaArguments &job, Totals *sums) {
                        if (kernels->problem.precision == PRECISION_DOUBLE)
                            stats_kernel<<<blocks, THREADS, 0, stream>>>(
                                job, static_cast<const double *>(field), sums);
                        else
                            stats_kernel<<<blocks, THREADS, 0, stream>>>(
                                job, static_cast<const float *>(field), sums);
                    });
    FieldStats stats = {totals.checksum, 0};
    memcpy(&stats.difference, &totals.difference_bits, sizeof stats.difference);
    return stats;
}
