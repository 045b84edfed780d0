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
cudaStream_t stream_create(StreamPriority priority);

struct Streams : std::vector<cudaStream_t> {
    explicit Streams(int count);
    Streams(const Streams &) = delete;
    ~Streams();
};

// Runs a trial once to load its kernels, then `count` times. The median of each of its figures.
template <size_t FIGURES, typename Trial>
std::array<double, FIGURES> medians(Trial trial, int count = TRIALS) {
    trial();
    std::array<std::vector<double>, FIGURES> samples;
    for (int i = 0; i < count; i++) {
        const std::array<double, FIGURES> figures = trial();
        for (size_t figure = 0; figure < FIGURES; figure++)
            samples[figure].push_back(figures[figure]);
    }
    std::array<double, FIGURES> result;
    for (size_t figure = 0; figure < FIGURES; figure++) {
        std::sort(samples[figure].begin(), samples[figure].end());
        result[figure] = samples[figure][count / 2];
    }
    return result;
}
