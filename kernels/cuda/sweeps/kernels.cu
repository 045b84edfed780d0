#include "cuda/sweeps/dispatch.cuh"
#include "physics/stencil_math.h"

enum { COPY_THREADS = 256 };

// The yardstick: the least that any step must do.
__global__ void copy_kernel(int4 *__restrict__ to, const int4 *__restrict__ from, size_t count) {
    const size_t i = (size_t)blockIdx.x * COPY_THREADS + threadIdx.x;
    if (i < count)
        to[i] = from[i];
}

void launch_copy(cudaStream_t stream, void *to, const void *from, size_t bytes) {
    const size_t count = bytes / sizeof(int4), done = count * sizeof(int4);
    if (count) {
        copy_kernel<<<grid_blocks(divide_up((int64_t)count, COPY_THREADS)), COPY_THREADS, 0,
                      stream>>>(static_cast<int4 *>(to), static_cast<const int4 *>(from), count);
        cuda_check(cudaGetLastError(), "launching copy_kernel");
    }
    if (done < bytes)
        CUDA_CHECK(cudaMemcpyAsync(static_cast<char *>(to) + done,
                                   static_cast<const char *>(from) + done, bytes - done,
                                   cudaMemcpyDeviceToDevice, stream));
}

Kernels kernels_load(const BackendOptions *options) {
    Kernels kernels = {};
    kernels.stencil = options->stencil;
    kernels.precision = options->precision;
    kernels.scale = stencil_scale(options->stencil, options->alpha);
    kernels.variables = options->variables;
    int device = 0;
    CUDA_CHECK(cudaGetDevice(&device));
    CUDA_CHECK(
        cudaDeviceGetAttribute(&kernels.multiprocessors, cudaDevAttrMultiProcessorCount, device));
    CUDA_CHECK(cudaDeviceGetAttribute(&kernels.shared_bytes_per_block,
                                      cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
    march_load(&kernels);
    fused_load(&kernels);
    move_load(&kernels);
    load_kernel(copy_kernel);
    return kernels;
}

void launch_sweep(const Kernels *kernels, cudaStream_t stream, const Sweep *sweep, const void *from,
                  void *to) {
    (sweep->steps == 1 ? march_launch : fused_launch)(kernels, stream, sweep, from, to);
}
