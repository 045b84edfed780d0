// The copy bandwidth that the step is compared with, and the cost of a launch. It is the faster of
// memcpy and a copy kernel, on the whole GPU or on all of a rank's threads.
#include "analysis/benchmark.h"

#include <math.h>

static const double BUDGET_SECONDS = 0.1;
enum { LEAST_COPIES = 2, MOST_COPIES = 1000, LEAST_ROUNDS = 3, MOST_ROUNDS = 5 };
enum { LEAST_LAUNCHES = 10, MOST_LAUNCHES = 200, LAUNCH_ROUNDS = 3 };

// Back and forth like the step, so that a cache helps both alike.
static void queue_copies(const Benchmark *benchmark) {
    const bool by_kernel = *(const bool *)benchmark->context;
    const EngineOptions *options = &engine_info(benchmark->engine)->options;
    Device *device = options->device;
    const Lane lane = benchmark_baseline_lane(device);
    for (int i = 0; i < benchmark->repeats; i++)
        (by_kernel ? device->copy_kernel : device->copy)(
            device, lane, *engine_arrays(benchmark->engine, 1 - i % 2),
            *engine_arrays(benchmark->engine, i % 2), layout_bytes(options->plan->layout));
}

// Noise only ever slows a copy down, so the best round is the one that counts.
void analysis_measure_copy(Engine *engine, Results *results, Permit *permit) {
    static const bool by_kernel[] = {false, true};
    Benchmark methods[COUNT_OF(by_kernel)];
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        methods[i] = benchmark_calibrated((Benchmark){engine, queue_copies, .least = LEAST_COPIES,
                                                      .most = MOST_COPIES, .permit = permit,
                                                      .context = &by_kernel[i]});

    Timing best = {NAN, INFINITY, 0};
    double spent = 0;
    for (int round = 1, rounds = 1; round <= rounds; round++) {
        for (size_t i = 0; i < COUNT_OF(methods); i++) {
            const Timing time = benchmark_time(&methods[i]);
            spent += time.spent;
            if (time.all < best.all)
                best = time;
        }
        rounds = benchmark_rounds(BUDGET_SECONDS, spent / round, LEAST_ROUNDS, MOST_ROUNDS);
    }
    if (isinf(best.all))
        return;
    const EngineInfo *info = engine_info(engine);
    const double gigabytes = 2e-9 * (double)layout_bytes(info->options.plan->layout);
    results->copy_bandwidth_gbs = gigabytes / best.own;
    results->summary.copy_bandwidth_gbs = comm_sum(&info->comm, gigabytes) / best.all;
}

static void queue_tiny_kernels(const Benchmark *benchmark) {
    for (int i = 0; i < benchmark->repeats; i++)
        engine_queue_tiny_kernel(benchmark->engine);
}

void analysis_time_launch(Engine *engine, Results *results, Permit *permit) {
    Benchmark launches =
        benchmark_calibrated((Benchmark){engine, queue_tiny_kernels, .least = LEAST_LAUNCHES,
                                         .most = MOST_LAUNCHES, .permit = permit});
    double best = NAN;
    for (int round = 0; round < LAUNCH_ROUNDS; round++)
        best = fmin(best, benchmark_time(&launches).own);
    if (!isnan(best))
        results->summary.launch_seconds = comm_max(&engine_info(engine)->comm, best);
}
