// Every short timing: of the analysis, the trials, --tune and halo_measure. Collective: every rank
// takes the same decisions.
#pragma once

#include "analysis/analysis.h"

// Work that can be repeated any number of times, such as a copy or a batch of steps.
typedef struct Benchmark Benchmark;
struct Benchmark {
    Engine *engine;
    void (*queue)(const Benchmark *benchmark); // queues `repeats` of it
    StepMode mode;                             // for steps
    int64_t least, most, repeats;
    int64_t steps;       // in a repeat, if it has several: times are then per step
    Permit *permit;      // once it refuses, timings are NAN
    const void *context; // for `queue`
};

typedef struct {
    double own;   // per repeat, until this rank's lanes are idle
    double all;   // per repeat, on the device or core that is busy longest
    double spent; // in all
} Timing;

// The lane for a baseline, which must have the whole GPU even if the bulk lane does not.
static inline Lane benchmark_baseline_lane(const Device *device) {
    return device->reserved_sms ? LANE_BOUNDARY : LANE_BULK;
}

// One repeat of that many whole steps, with any reductions.
Benchmark benchmark_of_steps(Engine *engine, StepMode mode, int64_t steps);

// One timing. Seconds per repeat on the slowest rank.
double benchmark_once(Benchmark benchmark);

// Timings in a row, as benchmark_once() takes them. The time of each sets the length of the next.
typedef struct {
    int timings;             // at most
    double seconds;          // that each should last
    double budget;           // none begins once they have taken this long together
    double (*round)(double); // floor or ceil, to whole repeats
} Series;

// `guess` stands for the time before the first. Returns how many it took.
int benchmark_series(Benchmark benchmark, Series series, double guess, double seconds[]);

// Warms the work up, and sets `repeats` so that a timing lasts about 10 ms.
Benchmark benchmark_calibrated(Benchmark benchmark);

// Also corrects `repeats`, should the machine have become much slower or faster.
Timing benchmark_time(Benchmark *benchmark);

// How many rounds of that length fit the budget, within limits. None if it is NAN.
int benchmark_rounds(double budget, double round_seconds, int least, int most);

void analysis_time_launch(Engine *engine, Results *results, Permit *permit); // bandwidth.c
void analysis_trace(Engine *engine, Results *results, Permit *permit);       // phases.c

// links.c. Keeps each link's best time over all calls. False if `permit` cut it short.
typedef struct {
    RoundTrips best[DIRECTIONS];
} LinkTimes;
bool analysis_time_links(Engine *engine, Results *results, LinkTimes *times, Permit *permit);
