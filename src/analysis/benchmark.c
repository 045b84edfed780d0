#include "analysis/benchmark.h"

#include <math.h>

// A timing must be much longer than the 20 us or so of its start, its end and its barriers.
static const double TIMING_SECONDS = 0.01;

static double within(double value, double least, double most) {
    return fmax(least, fmin(value, most));
}

Timing benchmark_time(Benchmark *benchmark) {
    const Comm *comm = &engine_info(benchmark->engine)->comm;
    const double start = engine_start_together(benchmark->engine);
    benchmark->queue(benchmark);
    engine_drain(benchmark->engine);
    const double own = clock_now() - start;
    // Ranks that share a device may leave the first barrier one by one, and each have it to itself.
    comm_barrier(comm);
    const double all = comm_max(comm, clock_now() - start), repeats = (double)benchmark->repeats;
    if (all < TIMING_SECONDS / 2 || all > TIMING_SECONDS * 2)
        benchmark->repeats = (int64_t)within(ceil(repeats * TIMING_SECONDS / all),
                                             (double)benchmark->least, (double)benchmark->most);
    return (Timing){own / repeats, all / repeats, all};
}

// A short timing is mostly start-up, so the count may have to grow more than once.
Benchmark benchmark_calibrated(Benchmark benchmark) {
    enum { TRIES = 3 };
    benchmark.repeats = 1;
    for (int attempt = 0; attempt < TRIES && benchmark.repeats < benchmark.most; attempt++)
        if (benchmark_time(&benchmark).spent >= TIMING_SECONDS / 2)
            break;
    benchmark.repeats = larger(benchmark.repeats, benchmark.least);
    return benchmark;
}

int benchmark_rounds(double budget, double round_seconds, int least, int most) {
    return (int)within(floor(budget / round_seconds), least, most);
}
