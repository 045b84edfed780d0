// What the experiments share: streams, a kernel that takes a known time, and medians.
#pragma once

#include "cuda/runtime/check.h"

#include <algorithm>
#include <array>
#include <vector>

extern "C" {
#include "lab/measure.h"
#include "util/clock.h"
}

using Nanoseconds = unsigned long long;
constexpr Nanoseconds MICROSECOND = 1000, MILLISECOND = 1000 * MICROSECOND;
constexpr int TRIALS = 15;

// One clock for all multiprocessors.
__device__ inline Nanoseconds device_now() {
    Nanoseconds now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

struct Interval {
    Nanoseconds begin, end;
};

// Every block stays for `duration`. Unless it is null, `span` is widened to cover them all.
void launch_busy(cudaStream_t stream, int blocks, int threads, Nanoseconds duration,
                 Interval *span = nullptr);
int busy_blocks_that_fit(int threads); // on the whole GPU at once

// None of these streams waits for the legacy default stream.
struct Streams : std::vector<cudaStream_t> {
    explicit Streams(int count, StreamPriority priority = STREAM_DEFAULT);
    Streams(const Streams &) = delete;
    ~Streams();
};

struct Events : std::vector<cudaEvent_t> {
    explicit Events(int count, unsigned flags = cudaEventDefault);
    Events(const Events &) = delete;
    ~Events();
};

// Waits for the pack and the bulk kernel, and gives the seconds until each had ended.
enum { BEGIN, PACK_END, BULK_END, RACE_EVENTS };
std::array<double, 2> race_times(const Events &events);

// Runs a trial once to load its kernels, then `count` times. The median of each of its figures.
template <size_t FIGURES, typename Trial>
std::array<double, FIGURES> medians(Trial trial, int count = TRIALS) {
    trial();
    std::vector<std::array<double, FIGURES>> samples(count);
    std::generate(samples.begin(), samples.end(), trial);
    std::array<double, FIGURES> result;
    for (size_t i = 0; i < FIGURES; i++) {
        std::sort(samples.begin(), samples.end(), [i](auto &a, auto &b) { return a[i] < b[i]; });
        result[i] = samples[count / 2][i];
    }
    return result;
}
