#include "lab/tools.cuh"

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
    launch("launching busy", busy, blocks, threads, stream, duration, span);
}

int busy_blocks_that_fit(int threads) {
    int multiprocessors, blocks_each;
    CUDA_CHECK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
    CUDA_CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_each, busy, threads, 0));
    return multiprocessors * blocks_each;
}

Streams::Streams(int count, StreamPriority priority) : vector(count) {
    int lowest, highest;
    CUDA_CHECK(cudaDeviceGetStreamPriorityRange(&lowest, &highest));
    // 0 is what a stream gets if it asks for none.
    const int asked = priority == STREAM_DEFAULT ? 0 : priority == STREAM_HIGH ? highest : lowest;
    for (cudaStream_t &stream : *this)
        CUDA_CHECK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, asked));
}

Streams::~Streams() {
    for (cudaStream_t stream : *this)
        CUDA_CHECK(cudaStreamDestroy(stream));
}

Events::Events(int count, unsigned flags) : vector(count) {
    for (cudaEvent_t &event : *this)
        CUDA_CHECK(cudaEventCreateWithFlags(&event, flags));
}

Events::~Events() {
    for (cudaEvent_t event : *this)
        CUDA_CHECK(cudaEventDestroy(event));
}

std::array<double, 2> race_times(const Events &events) {
    float pack, bulk;
    CUDA_CHECK(cudaDeviceSynchronize());
    CUDA_CHECK(cudaEventElapsedTime(&pack, events[BEGIN], events[PACK_END]));
    CUDA_CHECK(cudaEventElapsedTime(&bulk, events[BEGIN], events[BULK_END]));
    return {1e-3 * pack, 1e-3 * bulk};
}
