#include "device/gpu_state.h"

#include "util/integers.h"
#include "util/prose.h"

#include <math.h>
#include <stdio.h>

// Shares of the maximum clock. A sound GPU may run well below that at its default power limit or
// its default application clocks, so those reasons get the lower bar.
static const double FAULT_CLOCK_SHARE = 0.9, ORDINARY_CLOCK_SHARE = 0.5;

// The counter moves in jumps, up to this far apart, so a reading may be that old.
static const double COUNTER_PERIOD_SECONDS = 0.1, ENERGY_TOLERANCE = 0.05;

GpuState gpu_state_unmeasured(void) {
    return (GpuState){.rating = {.max_clock_mhz = NAN,
                                 .power_limit_watts = NAN,
                                 .default_power_limit_watts = NAN},
                      .clock_mhz = NAN,
                      .memory_clock_mhz = NAN,
                      .celsius = NAN,
                      .throttled_clock_mhz = NAN,
                      .joules = NAN};
}

static void name_reasons(uint64_t reasons, char *text, size_t size) {
    static const struct {
        uint64_t bits;
        const char *name;
    } WORDS[] = {
        {THROTTLE_CLOCK_SETTING, "clock_setting"},
        {THROTTLE_POWER_CAP, "power_cap"},
        {THROTTLE_SYNC_BOOST, "sync_boost"},
        {THROTTLE_THERMAL | THROTTLE_HARDWARE_THERMAL, "thermal"},
        {THROTTLE_POWER_BRAKE, "power_brake"},
        {THROTTLE_HARDWARE, "hardware_slowdown"},
    };
    Prose names = {0};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (reasons & WORDS[i].bits)
            prose_add(&names, "%s%s", names.length ? "," : "", WORDS[i].name);
    snprintf(text, size, "%.*s", (int)size - 1, names.text);
}

static bool is_throttled(const GpuRating *rating, const GpuReading *reading) {
    uint64_t faults =
        THROTTLE_HARDWARE | THROTTLE_THERMAL | THROTTLE_HARDWARE_THERMAL | THROTTLE_POWER_BRAKE;
    if (rating->power_limit_watts < rating->default_power_limit_watts)
        faults |= THROTTLE_POWER_CAP;
    const uint64_t ordinary = THROTTLE_CLOCK_SETTING | THROTTLE_POWER_CAP | THROTTLE_SYNC_BOOST;
    const double share = reading->clock_mhz / rating->max_clock_mhz;
    return reading->awake && !(reading->reasons & THROTTLE_IDLE) &&
           ((reading->reasons & faults && share < FAULT_CLOCK_SHARE) ||
            (reading->reasons & ordinary && share < ORDINARY_CLOCK_SHARE));
}

// The mean of `count` values, from that of all but the last.
static double next_mean(double mean, double last, int count) {
    return count == 1 ? last : mean + (last - mean) / count;
}

void gpu_state_add(GpuState *state, const GpuReading *reading) {
    const int count = ++state->readings;
    state->clock_mhz = next_mean(state->clock_mhz, reading->clock_mhz, count);
    state->memory_clock_mhz = next_mean(state->memory_clock_mhz, reading->memory_clock_mhz, count);
    state->celsius = fmax(state->celsius, reading->celsius);
    state->reasons |= reading->reasons;
    name_reasons(state->reasons, state->throttle, sizeof state->throttle);
    if (is_throttled(&state->rating, reading))
        state->throttled_clock_mhz =
            next_mean(state->throttled_clock_mhz, reading->clock_mhz, ++state->throttled);
    if (reading->awake)
        state->link = (PcieLink){(int)larger(state->link.generation, reading->link.generation),
                                 (int)larger(state->link.width, reading->link.width)};
}

double energy_count_joules(const EnergyCount *count) {
    const double doubt =
        count->spans * COUNTER_PERIOD_SECONDS + count->seconds - count->timed_seconds;
    return count->joules > 0 && doubt <= ENERGY_TOLERANCE * count->timed_seconds ? count->joules
                                                                                 : NAN;
}
