// A bulk kernel that fills every SM that it may use, and behind it on another stream a small one.
#include "cuda/runtime/green.h"
#include "lab/tools.cuh"

namespace {

constexpr int THREADS = 256, PACK_BLOCKS = 8, MOST_SMS = 1024;
constexpr int64_t FMAS_PER_SM = int64_t(1) << 28;

// Each block copies one stretch. Unrolled, its registers would leave room on the SM for the pack.
__global__ void copy_stretch(float4 *to, const float4 *from, int64_t count) {
    const int64_t end = count * (blockIdx.x + 1) / gridDim.x;
#pragma unroll 1
    for (int64_t i = count * blockIdx.x / gridDim.x + threadIdx.x; i < end; i += THREADS)
        to[i] = from[i];
}

__global__ void multiply_add(float4 *to, int turns) {
    float value = (float)threadIdx.x;
    for (int turn = 0; turn < turns; turn++)
        value = fmaf(value, value, 0.25F);
    if (value == 3) // never, but the compiler must keep the loop
        to->x = value;
}

// Stays long enough for the other blocks to spread over every SM that they can.
__global__ void mark_sm(int *used) {
    unsigned sm;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    used[sm % MOST_SMS] = 1;
    for (const Nanoseconds begin = device_now(); device_now() - begin < 50 * MICROSECOND;)
        continue;
}

struct Setup {
    int sms;
    int64_t count; // in each of the two arrays
    float4 *to, *from;
    GreenStream green;
    Events events{RACE_EVENTS};
};

template <typename Kernel> int blocks_on(int sms, Kernel kernel) {
    int each;
    CUDA_CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, THREADS, 0));
    return sms * each;
}

// The same work in every case, in whole waves of blocks, so that no case ends on a half-empty GPU.
void launch_bulk(const Setup &setup, ReserveCase which, cudaStream_t stream) {
    const int sms = setup.sms - (which.remedy == REMEDY_RESERVE ? setup.green.reserved : 0);
    if (which.compute_bound) {
        const int blocks = which.waves * blocks_on(sms, multiply_add);
        launch("launching multiply_add", multiply_add, blocks, THREADS, stream, setup.to,
               (int)(FMAS_PER_SM * setup.sms / blocks / THREADS));
    } else {
        launch("launching copy_stretch", copy_stretch, which.waves * blocks_on(sms, copy_stretch),
               THREADS, stream, setup.to, setup.from, setup.count);
    }
}

PriorityTimes measure(const Setup &setup, ReserveCase which) {
    const Streams pack(1, which.remedy == REMEDY_PRIORITY ? STREAM_HIGH : STREAM_LOW),
        plain(1, STREAM_LOW);
    const cudaStream_t bulk = which.remedy == REMEDY_RESERVE ? setup.green.stream : plain[0];
    const auto times = medians<2>([&] {
        CUDA_CHECK(cudaEventRecord(setup.events[BEGIN], bulk));
        launch_bulk(setup, which, bulk);
        CUDA_CHECK(cudaEventRecord(setup.events[BULK_END], bulk));
        // The pack must meet a full GPU, not race the bulk kernel to an empty one.
        for (const double until = clock_now() + 1e-6 * RESERVE_DELAY_MICROSECONDS;
             clock_now() < until;)
            continue;
        launch_busy(pack[0], PACK_BLOCKS, THREADS, RESERVE_PACK_MICROSECONDS * MICROSECOND);
        CUDA_CHECK(cudaEventRecord(setup.events[PACK_END], pack[0]));
        return race_times(setup.events);
    });
    return {times[0], times[1]};
}

// As in haloapp, the graph starts and ends on the bulk stream.
SmsUsed count_sms(const Setup &setup, bool as_graph) {
    const Streams pack(1, STREAM_HIGH);
    const cudaStream_t bulk = setup.green.stream;
    const int blocks = 4 * blocks_on(setup.sms, mark_sm);
    int *used = reinterpret_cast<int *>(setup.to), seen[2 * MOST_SMS];
    CUDA_CHECK(cudaMemsetAsync(used, 0, sizeof seen, bulk));
    if (as_graph)
        CUDA_CHECK(cudaStreamBeginCapture(bulk, cudaStreamCaptureModeThreadLocal));
    launch("launching mark_sm", mark_sm, blocks, THREADS, bulk, used);
    CUDA_CHECK(cudaEventRecord(setup.events[BULK_END], bulk));
    CUDA_CHECK(cudaStreamWaitEvent(pack[0], setup.events[BULK_END]));
    launch("launching mark_sm", mark_sm, blocks, THREADS, pack[0], used + MOST_SMS);
    CUDA_CHECK(cudaEventRecord(setup.events[PACK_END], pack[0]));
    CUDA_CHECK(cudaStreamWaitEvent(bulk, setup.events[PACK_END]));
    if (as_graph) {
        cudaGraph_t graph;
        cudaGraphExec_t runnable;
        CUDA_CHECK(cudaStreamEndCapture(bulk, &graph));
        CUDA_CHECK(cudaGraphInstantiateWithFlags(&runnable, graph,
                                                 cudaGraphInstantiateFlagUseNodePriority));
        CUDA_CHECK(cudaGraphLaunch(runnable, bulk));
        CUDA_CHECK(cudaStreamSynchronize(bulk));
        CUDA_CHECK(cudaGraphExecDestroy(runnable));
        CUDA_CHECK(cudaGraphDestroy(graph));
    }
    CUDA_CHECK(cudaMemcpyAsync(seen, used, sizeof seen, cudaMemcpyDeviceToHost, bulk));
    CUDA_CHECK(cudaStreamSynchronize(bulk));
    return {(int)std::count(seen, seen + MOST_SMS, 1),
            (int)std::count(seen + MOST_SMS, seen + 2 * MOST_SMS, 1)};
}

} // namespace

void lab_reserve(Reservation *reservation, const ReserveCase *cases, PriorityTimes *times,
                 int count) {
    Setup setup = {};
    int lowest, highest;
    CUDA_CHECK(cudaDeviceGetAttribute(&setup.sms, cudaDevAttrMultiProcessorCount, 0));
    CUDA_CHECK(cudaDeviceGetStreamPriorityRange(&lowest, &highest));
    setup.count = (int64_t)(reservation->array_bytes / sizeof(float4));
    for (float4 **array : {&setup.to, &setup.from}) {
        CUDA_CHECK(cudaMalloc(array, reservation->array_bytes));
        CUDA_CHECK(cudaMemset(*array, 1, reservation->array_bytes));
    }
    CUDA_CHECK(cudaDeviceSynchronize());
    const bool granted =
        green_stream_create(&setup.green, reservation->asked, lowest, &reservation->why_not);
    reservation->granted = setup.green.reserved;

    for (int i = 0; i < count; i++)
        if (granted || cases[i].remedy != REMEDY_RESERVE)
            times[i] = measure(setup, cases[i]);
    if (granted) {
        reservation->launched = count_sms(setup, false);
        reservation->replayed = count_sms(setup, true);
    }

    green_stream_free(&setup.green);
    CUDA_CHECK(cudaFree(setup.to));
    CUDA_CHECK(cudaFree(setup.from));
}
