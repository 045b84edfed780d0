// A problem's kernels on one device. kernels/cpu/sweeps and kernels/cuda/sweeps implement them.
#pragma once

#include "halo/passes.h"
#include "physics/formula.h"
#include "physics/vectors.h"

typedef struct {
    uint64_t checksum; // the wrapping sum of every owned cell's formula_cell_hash()
    double difference; // the largest |cell - formula|; infinite if any cell is not finite
} FieldStats;

typedef struct ProblemKernels ProblemKernels;
struct ProblemKernels {
    Kernels step; // for the engine
    Device *device;
    Problem problem;

    // These need idle lanes, and are done when they return. They cover the owned cells of the
    // formula's variable in the main store.
    void (*fill)(ProblemKernels *kernels, const Layout *layout, void *field,
                 const Formula *formula);
    FieldStats (*stats)(ProblemKernels *kernels, const Layout *layout, const void *field,
                        const Formula *formula);

    void (*vectors)(ProblemKernels *kernels, const VectorJob *job); // queued on the bulk lane
    Weights weights; // the caller's, for the sweeps of a second-order equation
};

// The caller frees them with free().
ProblemKernels *cpu_kernels_create(Device *device, const Problem *problem);
ProblemKernels *cuda_kernels_create(Device *device, const Problem *problem);
