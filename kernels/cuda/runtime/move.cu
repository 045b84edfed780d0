// The runtime's two kernels: a strided copy for packing and unpacking, and a plain one.
#include "cuda/runtime/cuda_device.h"
#include "cuda/runtime/move.cuh"

template <typename real>
__global__ void __launch_bounds__(THREADS)
    move_kernel(const __grid_constant__ MoveArguments<real> job) {
    move_tile<true>(job, [](const real *cell, const int64_t *) { return *cell; });
}

void cuda_move(Device *device, Lane lane, const Piece *pieces, int count, void *const buffers[]) {
    const char *name = "launching move_kernel";
    if (count && pieces->value_bytes == sizeof(double))
        launch_pieces<true>(move_kernel<uint64_t>, name, stream_of(device, lane), pieces, count,
                            buffers, 0);
    else
        launch_pieces<true>(move_kernel<uint32_t>, name, stream_of(device, lane), pieces, count,
                            buffers, 0);
}

enum { COPY_THREADS = 256 };

// The least that any step must do, and so what a step is compared with.
__global__ void copy_kernel(int4 *__restrict__ to, const int4 *__restrict__ from, size_t count) {
    const size_t i = (size_t)blockIdx.x * COPY_THREADS + threadIdx.x;
    if (i < count)
        to[i] = from[i];
}

void launch_copy(cudaStream_t stream, void *to, const void *from, size_t bytes) {
    const size_t count = bytes / sizeof(int4), done = count * sizeof(int4);
    if (count)
        launch("launching copy_kernel", copy_kernel,
               grid_blocks(divide_up((int64_t)count, COPY_THREADS)), COPY_THREADS, stream,
               static_cast<int4 *>(to), static_cast<const int4 *>(from), count);
    if (done < bytes)
        CUDA_CHECK(cudaMemcpyAsync(static_cast<char *>(to) + done,
                                   static_cast<const char *>(from) + done, bytes - done,
                                   cudaMemcpyDeviceToDevice, stream));
}

void cuda_move_load() {
    load_kernel(move_kernel<uint64_t>);
    load_kernel(move_kernel<uint32_t>);
    load_kernel(copy_kernel);
}
