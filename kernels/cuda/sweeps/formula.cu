// Fills a field from a formula, and compares one with it. Never part of a timed step.
#include "cuda/sweeps/dispatch.cuh"

enum { THREADS = 256, BLOCKS_PER_SM = 16 };

struct FormulaArguments {
    Formula formula; // with its tables on the device
    int64_t size[AXES];
    View view;
    bool fills;
};

// Doubles that are not negative sort as their bits do, so an integer atomicMax finds the largest.
struct Totals {
    unsigned long long checksum, difference_bits;
};

// Visits one variable's owned cells, to fill them or to read them.
template <typename real>
__global__ void formula_kernel(const __grid_constant__ FormulaArguments job, real *field,
                               Totals *totals) {
    const int64_t *size = job.size, cells = size[AXIS_X] * size[AXIS_Y] * size[AXIS_Z];
    unsigned long long checksum = 0;
    double largest = 0;
    for (int64_t i = (int64_t)blockIdx.x * THREADS + threadIdx.x; i < cells;
         i += (int64_t)gridDim.x * THREADS) {
        const int64_t row = i / size[AXIS_X];
        const int64_t x = i % size[AXIS_X], y = row % size[AXIS_Y], z = row / size[AXIS_Y];
        real *cell = field + view_index(&job.view, x, y, z);
        const double exact = formula_value(&job.formula, size, x, y, z);
        if (job.fills) {
            *cell = (real)exact;
            continue;
        }
        const real value = *cell;
        uint64_t bits = 0;
        memcpy(&bits, &value, sizeof value);
        checksum += formula_cell_hash(formula_position(&job.formula, x, y, z), bits);
        largest = isfinite(value - exact) ? fmax(largest, fabs(value - exact)) : INFINITY;
    }
    for (int distance = warpSize / 2; distance > 0; distance /= 2) {
        checksum += __shfl_xor_sync(~0U, checksum, distance);
        largest = fmax(largest, __shfl_xor_sync(~0U, largest, distance));
    }
    if (threadIdx.x % warpSize == 0) {
        atomicAdd(&totals->checksum, checksum);
        atomicMax(&totals->difference_bits, (unsigned long long)__double_as_longlong(largest));
    }
}

FieldStats kernels_visit(const CudaKernels *kernels, cudaStream_t stream, const Layout *layout,
                         void *field, const Formula *formula, bool fills) {
    const int64_t *size = layout->size;
    FormulaArguments job = {*formula,
                            {size[AXIS_X], size[AXIS_Y], size[AXIS_Z]},
                            layout->store[STORE_MAIN].view,
                            fills};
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
    const unsigned blocks = (unsigned)smaller(needed, BLOCKS_PER_SM * kernels->multiprocessors);
    const char *what = "launching formula_kernel";
    if (kernels->problem.precision == PRECISION_DOUBLE)
        launch(what, formula_kernel<double>, blocks, THREADS, stream, job, (double *)field,
               on_device);
    else
        launch(what, formula_kernel<float>, blocks, THREADS, stream, job, (float *)field,
               on_device);
    CUDA_CHECK(cudaMemcpyAsync(&totals, on_device, sizeof totals, cudaMemcpyDeviceToHost, stream));
    CUDA_CHECK(cudaStreamSynchronize(stream));
    CUDA_CHECK(cudaFree(on_device));
    FieldStats stats = {totals.checksum, 0};
    memcpy(&stats.difference, &totals.difference_bits, sizeof stats.difference);
    return stats;
}
