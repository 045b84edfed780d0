#include "analysis/benchmark.h"

#include <math.h>

// A timing must be much longer than the 20 us or so of its start and its end.
static const double TIMING_SECONDS = 0.01;

static double within(double value, double least, double most) {
    return fmax(least, fmin(value, most));
}

// The clock runs from when all ranks are ready until this rank's lanes are idle.
static Interval run(const Benchmark *benchmark) {
    const double begin = engine_start_timing(benchmark->engine, benchmark->mode.parts);
    benchmark->queue(benchmark);
    engine_drain(benchmark->engine);
    return (Interval){begin, clock_now()};
}

// What a timing is divided by.
static int64_t units(const Benchmark *benchmark) {
    return benchmark->repeats * larger(1, benchmark->steps);
}

static void queue_steps(const Benchmark *benchmark) {
    Stepper *stepper = engine_info(benchmark->engine)->options.stepper;
    if (stepper)
        stepper->advance(stepper, benchmark->mode, units(benchmark));
    else
        engine_advance(benchmark->engine, benchmark->mode, units(benchmark));
}

Benchmark benchmark_of_steps(Engine *engine, StepMode mode, int64_t steps) {
    return (Benchmark){engine,       queue_steps,   mode, .least = 1, .most = INT64_MAX,
                       .repeats = 1, .steps = steps};
}

double benchmark_once(Benchmark benchmark) {
    const Interval time = run(&benchmark);
    return comm_max(&engine_info(benchmark.engine)->comm, time.end - time.begin) /
           (double)units(&benchmark);
}

int benchmark_series(Benchmark benchmark, Series series, double guess, double seconds[]) {
    int done = 0;
    for (double spent = 0;
         done < series.timings && spent < series.budget && permit_allows(benchmark.permit);) {
        const double wanted = series.seconds / guess / (double)larger(1, benchmark.steps);
        benchmark.repeats =
            (int64_t)within(series.round(wanted), (double)benchmark.least, (double)benchmark.most);
        guess = seconds[done++] = benchmark_once(benchmark);
        spent += guess * (double)units(&benchmark);
    }
    return done;
}

Timing benchmark_time(Benchmark *benchmark) {
    if (!permit_allows(benchmark->permit))
        return (Timing){NAN, NAN, NAN};
    const Interval time = run(benchmark);
    const double own = time.end - time.begin, repeats = (double)benchmark->repeats;
    const double all = machine_busy_seconds(engine_info(benchmark->engine)->options.machine, time);
    const Timing timing = {own / (double)units(benchmark), all / (double)units(benchmark), all};
    if (all < TIMING_SECONDS / 2 || all > TIMING_SECONDS * 2)
        // An even count, since two neighbours may take turns at being early.
        benchmark->repeats = (int64_t)within(2 * ceil(repeats * TIMING_SECONDS / all / 2),
                                             (double)benchmark->least, (double)benchmark->most);
    return timing;
}

// A short timing is mostly start-up, so the count may have to grow more than once.
Benchmark benchmark_calibrated(Benchmark benchmark) {
    enum { TRIES = 3 };
    benchmark.repeats = 1;
    for (int attempt = 0; attempt < TRIES && benchmark.repeats < benchmark.most; attempt++)
        if (!(benchmark_time(&benchmark).spent < TIMING_SECONDS / 2))
            break;
    benchmark.repeats = larger(benchmark.repeats, benchmark.least);
    return benchmark;
}

int benchmark_rounds(double budget, double round_seconds, int least, int most) {
    if (isnan(round_seconds))
        return 0;
    return (int)within(floor(budget / round_seconds), least, most);
}
