// The short measurements behind analysis.h. Collective: every rank takes the same decisions.
#pragma once

#include "analysis/analysis.h"

// Work that can be repeated any number of times, such as a copy or a batch of steps.
typedef struct Benchmark Benchmark;
struct Benchmark {
    Engine *engine;
    void (*queue)(const Benchmark *benchmark); // queues `repeats` of it
    StepMode mode;                             // for steps
    int64_t least, most, repeats;
    Permit *permit; // once it refuses, timings are NAN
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
