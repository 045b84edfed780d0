// Watches the GPUs during the timed loop. The first rank on each GPU reads it, for all that share
// it.
#pragma once

#include "device/gpu_state.h"
#include "device/machine.h"

typedef struct GpuMeter GpuMeter;

// Collective. Measures nothing without a GPU or NVML, or with HALOAPP_NVML=off. NULL on every rank
// if that variable is bad input.
GpuMeter *gpu_meter_create(const Machine *machine, Error *error);
void gpu_meter_free(GpuMeter *meter);

// Call just outside a timed span: they take milliseconds.
void gpu_meter_start(GpuMeter *meter);
void gpu_meter_stop(GpuMeter *meter, double timed_seconds);

// Collective, over the spans so far: this rank's GPU, and the energy of all GPUs.
GpuState gpu_meter_state(const GpuMeter *meter);
double gpu_meter_joules(const GpuMeter *meter);
