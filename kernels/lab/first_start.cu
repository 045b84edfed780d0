// The kernels record their own start and end times, so that no event disturbs the streams.
#include "lab/tools.cuh"

#include <climits>

namespace {

constexpr int THREADS = 256;
constexpr Nanoseconds A_BLOCK = START_A_MICROSECONDS * MICROSECOND;
constexpr Nanoseconds B_BLOCK = START_B_MICROSECONDS * MICROSECOND;
constexpr Nanoseconds EARLIER_KERNEL = 500 * MICROSECOND; // long enough to submit A and B

struct Spans {
    Interval a, b;
};

struct Setup {
    cudaStream_t earlier, a, b;
    cudaEvent_t earlier_done;
    Spans *spans;
    int b_blocks;
};

void submit(const Setup &setup, StartCase which) {
    if (which.queued) {
        launch_busy(setup.earlier, 1, THREADS, EARLIER_KERNEL);
        CUDA_CHECK(cudaEventRecord(setup.earlier_done, setup.earlier));
        CUDA_CHECK(cudaStreamWaitEvent(setup.a, setup.earlier_done));
        CUDA_CHECK(cudaStreamWaitEvent(setup.b, setup.earlier_done));
    }
    if (which.a_first)
        launch_busy(setup.a, START_A_BLOCKS, THREADS, A_BLOCK, &setup.spans->a);
    launch_busy(setup.b, setup.b_blocks, THREADS, B_BLOCK, &setup.spans->b);
    if (!which.a_first)
        launch_busy(setup.a, START_A_BLOCKS, THREADS, A_BLOCK, &setup.spans->a);
}

std::array<double, 4> trial(const Setup &setup, StartCase which) {
    Spans spans = {{ULLONG_MAX, 0}, {ULLONG_MAX, 0}};
    CUDA_CHECK(
        cudaMemcpyAsync(setup.spans, &spans, sizeof spans, cudaMemcpyHostToDevice, setup.earlier));
    CUDA_CHECK(cudaDeviceSynchronize());
    submit(setup, which);
    CUDA_CHECK(cudaDeviceSynchronize());
    CUDA_CHECK(
        cudaMemcpyAsync(&spans, setup.spans, sizeof spans, cudaMemcpyDeviceToHost, setup.earlier));
    CUDA_CHECK(cudaDeviceSynchronize());
    const Nanoseconds zero = std::min(spans.a.begin, spans.b.begin);
    return {1e-9 * (spans.a.begin - zero), 1e-9 * (spans.a.end - zero),
            1e-9 * (spans.b.begin - zero), 1e-9 * (spans.b.end - zero)};
}

} // namespace

StartTimes lab_first_start(StartCase which) {
    const Streams plain(2), own(1, which.a_has_priority ? STREAM_HIGH : STREAM_DEFAULT);
    const Events events(1, cudaEventDisableTiming);
    Setup setup = {plain[0], which.two_streams ? own[0] : plain[1], plain[1], events[0]};
    setup.b_blocks = START_B_WAVES * busy_blocks_that_fit(THREADS);
    CUDA_CHECK(cudaMalloc(&setup.spans, sizeof(Spans)));

    const auto times = medians<4>([&] { return trial(setup, which); });

    CUDA_CHECK(cudaFree(setup.spans));
    return {times[0], times[1], times[2], times[3]};
}
