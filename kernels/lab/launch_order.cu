// Timed by the host, since events are themselves under test.
#include "lab/tools.cuh"

static std::array<double, 2> trial(OrderCase which, const Streams &streams, const Events &events) {
    const double begin = clock_now();
    for (int i = 0; i < which.streams * ORDER_KERNELS; i++) {
        const cudaStream_t stream =
            streams[which.interleaved ? i % which.streams : i / ORDER_KERNELS];
        launch_busy(stream, 1, 32, ORDER_KERNEL_MICROSECONDS * MICROSECOND);
        if (which.events != EVENTS_NONE)
            CUDA_CHECK(cudaEventRecord(events[i], stream));
    }
    const double submitted = clock_now();
    CUDA_CHECK(cudaDeviceSynchronize());
    return {submitted - begin, clock_now() - begin};
}

OrderTimes lab_launch_order(OrderCase which) {
    const Streams streams(which.streams);
    const Events events(which.streams * ORDER_KERNELS,
                        which.events == EVENTS_TIMED ? cudaEventDefault : cudaEventDisableTiming);
    const auto times = medians<2>([&] { return trial(which, streams, events); });
    return {times[0], times[1]};
}
