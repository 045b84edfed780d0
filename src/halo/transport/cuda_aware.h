#pragma once

#include "device/machine.h"
#include "halo/needs.h"

#define CUDA_AWARE_ADVICE                                                                          \
    "Use transport = staged, which works with any MPI, or build against a CUDA-aware one: "        \
    "environment.yml installs one without root (see docs/cluster.md)"

// Collective. On GPUs, `auto` becomes whether every rank's MPI says that it takes device pointers.
Choice cuda_aware_choose(const Machine *machine, Choice asked);
