// What the CPU backend offers beyond backend.h.
#pragma once

#include "device/device.h"

// For tests. From now on progress() ignores priorities: it picks among the runnable lanes in an
// order that depends only on the seed, and cuts its slices by count, not by the clock.
void cpu_backend_scramble(Backend *backend, uint64_t seed);

// Refuses a HALOAPP_SIMD that names no instruction set of this processor.
bool cpu_backend_check(Error *error);
