// A "gate" kernel holds up every stream while the host counts its calls in pinned memory. If the
// count stops, the host is blocked in a call. The gate then notes that and ends, which unblocks it.
#include "lab/tools.cuh"

namespace {

constexpr Nanoseconds STANDSTILL = 50 * MILLISECOND;
constexpr Nanoseconds GATE_LIMIT = 1500 * MILLISECOND; // a display's watchdog allows about 2 s
constexpr size_t COPY_BYTES = 4096;
constexpr int DEPTH_TRIALS = 3, HOST_DONE = -1;

enum { GATE_CLOSED, GATE_SAW_STANDSTILL, GATE_GAVE_UP };

struct Shared {
    alignas(128) volatile int calls;
    alignas(128) volatile int gate;
    alignas(128) char payload[COPY_BYTES];
};

__global__ void gate(Shared *shared) {
    const Nanoseconds begin = device_now();
    Nanoseconds now = begin, changed = begin;
    int seen = 0;
    while (seen != HOST_DONE && now - changed < STANDSTILL && now - begin < GATE_LIMIT) {
        now = device_now();
        const int calls = shared->calls;
        if (calls != seen)
            changed = now;
        seen = calls;
    }
    shared->gate = now - changed < STANDSTILL ? GATE_GAVE_UP : GATE_SAW_STANDSTILL;
}

__global__ void nothing() {
}

struct Setup {
    const Streams &streams;
    cudaEvent_t link;
    Shared *shared;
    void *device_buffer;
};

void follow(const Setup &setup, int stream, int leader) {
    CUDA_CHECK(cudaEventRecord(setup.link, setup.streams[leader]));
    CUDA_CHECK(cudaStreamWaitEvent(setup.streams[stream], setup.link));
}

void submit_operation(const Setup &setup, DepthCase which, int index) {
    const int stream = which.chained ? index / DEPTH_CHAIN_LINK : index % which.streams;
    if (which.chained && stream > 0 && index % DEPTH_CHAIN_LINK == 0)
        follow(setup, stream, stream - 1);
    if (which.filler == FILL_COPIES || (which.filler == FILL_BOTH && index % 2))
        CUDA_CHECK(cudaMemcpyAsync(setup.device_buffer, setup.shared->payload, COPY_BYTES,
                                   cudaMemcpyHostToDevice, setup.streams[stream]));
    else
        launch("launching nothing", nothing, 1, 1, setup.streams[stream]);
}

std::array<double, 2> trial(const Setup &setup, DepthCase which) {
    Shared *shared = setup.shared;
    shared->calls = 0;
    shared->gate = GATE_CLOSED;
    launch("launching gate", gate, 1, 1, setup.streams[0], shared);
    CUDA_CHECK(cudaEventRecord(setup.link, setup.streams[0]));
    for (int stream = 1; stream < which.streams && !which.chained; stream++)
        CUDA_CHECK(cudaStreamWaitEvent(setup.streams[stream], setup.link));

    const int most = which.chained ? which.streams * DEPTH_CHAIN_LINK : DEPTH_MAX_OPERATIONS;
    int accepted = 0;
    while (accepted < most) {
        submit_operation(setup, which, accepted);
        if (shared->gate != GATE_CLOSED)
            break;
        shared->calls = ++accepted;
    }
    const bool blocked = accepted < most && shared->gate == GATE_SAW_STANDSTILL;
    shared->calls = HOST_DONE;
    CUDA_CHECK(cudaDeviceSynchronize());
    return {(double)accepted, (double)blocked};
}

} // namespace

Depth lab_queue_depth(DepthCase which) {
    const Streams streams(which.streams);
    const Events events(1, cudaEventDisableTiming);
    Setup setup = {streams, events[0], nullptr, nullptr};
    CUDA_CHECK(cudaHostAlloc(&setup.shared, sizeof(Shared), cudaHostAllocMapped));
    CUDA_CHECK(cudaMalloc(&setup.device_buffer, COPY_BYTES));
    std::fill_n(setup.shared->payload, COPY_BYTES, 0);
    // Loading a kernel may wait for the running ones, so load this one before any gate.
    launch("launching nothing", nothing, 1, 1, streams[0]);
    CUDA_CHECK(cudaDeviceSynchronize());

    const auto depth = medians<2>([&] { return trial(setup, which); }, DEPTH_TRIALS);

    CUDA_CHECK(cudaFree(setup.device_buffer));
    CUDA_CHECK(cudaFreeHost(setup.shared));
    return {(int)depth[0], depth[1] > 0};
}
