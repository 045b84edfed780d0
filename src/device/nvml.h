// One GPU through NVML. The library comes with the driver, and is opened at run time.
// Whatever a GPU or its driver cannot tell is left unmeasured.
#pragma once

#include "device/gpu_state.h"

typedef struct Nvml Nvml;

Nvml *nvml_open(const char *uuid); // NULL if there is no NVML, or it does not know that GPU
void nvml_close(Nvml *nvml);

GpuRating nvml_rating(const Nvml *nvml);
GpuReading nvml_read(const Nvml *nvml);
double nvml_joules(const Nvml *nvml); // since the driver was loaded
