// Whether MPI may be handed device pointers, and what happens when that belief is wrong.
#pragma once

#include <stdbool.h>

#define CUDA_AWARE_ADVICE                                                                          \
    "Use transport = staged, which works with any MPI, or build against a CUDA-aware one: "        \
    "environment.yml installs one without root (see docs/cluster.md)"

// What the library says of itself.
bool cuda_aware_claimed(void);

// While on, a crash inside MPI ends the rank with an explanation instead of a segmentation fault.
void cuda_aware_guard(bool on);
