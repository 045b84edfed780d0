// The global sums of what kernels have added up. All is collective. Each call does only those of
// its jobs that are among the mode's parts.
#pragma once

#include "halo/engine.h"
#include "physics/kernels.h"

typedef struct Reduction Reduction;

typedef struct {
    double sum[MAX_SUMS];
    double largest; // magnitude of any term of the first
} Reduced;

// Kernels add to `sums[0]`, and `sums[1]` stays empty, to clear it with. NULL if there is no room.
Reduction *reduction_create(Engine *engine, Sums sums[2], Error *error);
void reduction_free(Reduction *reduction);

// Waits for the bulk lane, and starts to combine what kernels have added since the last time. MPI
// moves them in every later wait.
void reduction_start(Reduction *reduction, StepMode mode);
bool reduction_pending(const Reduction *reduction);
Reduced reduction_finish(Reduction *reduction, StepMode mode);
