// The memory that a run needs, known before any is allocated.
#pragma once

#include "solve/solver.h"

// One rank's bytes. On the CPU backend both kinds are host memory.
typedef struct {
    int64_t backend; // the two time levels, the messages or their heap, and the staging buffer
    int64_t host;    // pinned messages, verification's copies and the initial field's tables
} Footprint;

Footprint footprint_of(const Config *config, const HaloPlan *plan);

// Collective. Refuses a problem that would not fit the GPUs or hosts that the ranks share.
bool footprint_fits(const Config *config, const Machine *machine, const Decomposition *split,
                    Error *error);
