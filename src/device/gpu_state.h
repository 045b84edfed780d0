// What a GPU's sensors say, and what their readings add up to over the timed loop.
// A real number that was not measured is NAN.
#pragma once

#include "device/sysfs.h"

// What stays the same during a run.
typedef struct {
    char pci[24];      // as Linux spells it: 0000:3b:00.0
    PcieLink max_link; // by the driver, which may know nothing of the slot
    double max_clock_mhz, power_limit_watts, default_power_limit_watts;
} GpuRating;

// NVML's bits for why the clock is not at its maximum.
enum {
    THROTTLE_IDLE = 0x1,
    THROTTLE_CLOCK_SETTING = 0x2,
    THROTTLE_POWER_CAP = 0x4,
    THROTTLE_HARDWARE = 0x8,
    THROTTLE_SYNC_BOOST = 0x10,
    THROTTLE_THERMAL = 0x20,
    THROTTLE_HARDWARE_THERMAL = 0x40,
    THROTTLE_POWER_BRAKE = 0x80,
};

typedef struct {
    double clock_mhz, memory_clock_mhz, celsius;
    uint64_t reasons;
    bool awake; // in a power state for computing; in the others, clocks and link slow down at will
    PcieLink link;
} GpuReading;

// Holds no pointers, so it can be gathered as bytes.
typedef struct {
    GpuRating rating;
    int readings;
    double clock_mhz, memory_clock_mhz, celsius; // the means; the highest
    uint64_t reasons;                            // of all readings
    char throttle[96];                           // the same in words, less "idle"
    int throttled;                               // readings with a clock that a sound GPU exceeds
    double throttled_clock_mhz;                  // their mean
    PcieLink link;                               // the best while awake
    double joules;
} GpuState;

GpuState gpu_state_unmeasured(void);
void gpu_state_add(GpuState *state, const GpuReading *reading);

// What the energy counter gained around the timed spans, between which the loop pauses.
typedef struct {
    int spans;
    double joules;
    double seconds, timed_seconds; // between the counter's readings; of that, in the loop
} EnergyCount;

double energy_count_joules(const EnergyCount *count); // NAN unless it is good to 5%

// nvml.c: one GPU through NVML. The library comes with the driver, and is opened at run time.
// Whatever a GPU or its driver cannot tell is left unmeasured.
typedef struct Nvml Nvml;

Nvml *nvml_open(const char *uuid); // NULL if there is no NVML, or it does not know that GPU
void nvml_close(Nvml *nvml);

GpuRating nvml_rating(const Nvml *nvml);
GpuReading nvml_read(const Nvml *nvml);
double nvml_joules(const Nvml *nvml); // since the driver was loaded
