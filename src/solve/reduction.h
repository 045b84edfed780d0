// Passes over the solver's arrays, and the global sums that they give. All is collective.
#pragma once

#include "halo/engine.h"
#include "physics/kernels.h"

typedef struct Reduction Reduction;

typedef struct {
    double sum[MAX_SUMS];
    double largest; // magnitude of any term of the first
} Reduced;

// `vectors` are the arrays by VECTOR_*, but for the time levels. Kernels add to `sums[0]`, and
// `sums[1]` stays empty, to clear it with. NULL if there is no room.
Reduction *reduction_create(Engine *engine, ProblemKernels *kernels, void *const vectors[VECTORS],
                            Sums sums[2]);
void reduction_free(Reduction *reduction);

// Queues a pass. These do only those of their jobs that are among the mode's parts.
void reduction_pass(Reduction *reduction, StepMode mode, VectorPass pass, double alpha,
                    double beta);

// Waits for the bulk lane, and starts to combine what kernels have added since the last time. MPI
// moves them in every later wait.
void reduction_start(Reduction *reduction, StepMode mode);
bool reduction_pending(const Reduction *reduction);
Reduced reduction_finish(Reduction *reduction, StepMode mode);

// Queues a pass and waits for its global sums: within a step, or outside any and with no factors.
Reduced reduction_run(Reduction *reduction, StepMode mode, VectorPass pass, double alpha);
Reduced reduction_of(Reduction *reduction, VectorPass pass);
