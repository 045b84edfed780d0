#pragma once

#include "util/comm.h"

#define CUDA_AWARE_ADVICE                                                                          \
    "Use transport = staged, which works with any MPI, or build against a CUDA-aware one: "        \
    "environment.yml installs one without root (see docs/cluster.md)"

// Collective. Whether every rank's MPI says that it takes device pointers.
bool cuda_aware_claimed(const Comm *comm);
