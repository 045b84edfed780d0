#include "lab/tools.cuh"

#include <cstdio>

static __global__ void busy(Nanoseconds duration, Interval *span) {
    if (threadIdx.x == 0) {
        const Nanoseconds begin = device_now();
        Nanoseconds end = begin;
        while (end - begin < duration)
            end = device_now();
        if (span) {
            atomicMin(&span->begin, begin);
            atomicMax(&span->end, end);
        }
    }
    __syncthreads(); // the other warps keep their places until then
}

void launch_busy(cudaStream_t stream, int blocks, int threads, Nanoseconds duration,
                 Interval *span) {
    busy<<<blocks, threads, 0, stream>>>(duration, span);
    CUDA_CHECK(cudaGetLastError());
}

int busy_blocks_that_fit(int threads) {
    int multiprocessors, blocks_each;
    CUDA_CHECK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
    CUDA_CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_each, busy, threads, 0));
    return multiprocessors * blocks_each;
}

static cudaStream_t stream_create(StreamPriority priority) {
    cudaStream_t stream;
    if (priority == STREAM_DEFAULT) {
        CUDA_CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        return stream;
    }
    int lowest, highest;
    CUDA_CHECK(cudaDeviceGetStreamPriorityRange(&lowest, &highest));
    CUDA_CHECK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking,
                                            priority == STREAM_HIGH ? highest : lowest));
    return stream;
}

Streams::Streams(int count, StreamPriority priority) {
    for (int i = 0; i < count; i++)
        push_back(stream_create(priority));
}

Streams::~Streams() {
    for (cudaStream_t stream : *this)
        CUDA_CHECK(cudaStreamDestroy(stream));
}

bool lab_gpu_find(LabGpu *gpu, Error *error) {
    const char *why_none;
    if (cuda_gpu_count(&why_none) <= 0)
        return error_set(error, STATUS_FAILURE, "%s", why_none);
    cudaDeviceProp properties;
    size_t total_bytes;
    CUDA_CHECK(cudaGetDeviceProperties(&properties, 0));
    snprintf(gpu->name, sizeof gpu->name, "%.*s", (int)sizeof gpu->name - 1, properties.name);
    gpu->multiprocessors = properties.multiProcessorCount;
    CUDA_CHECK(cudaDeviceGetStreamPriorityRange(&gpu->lowest_priority, &gpu->highest_priority));
    CUDA_CHECK(cudaDriverGetVersion(&gpu->driver_version));
    CUDA_CHECK(cudaRuntimeGetVersion(&gpu->runtime_version));
    CUDA_CHECK(cudaMemGetInfo(&gpu->free_bytes, &total_bytes));
    return true;
}
