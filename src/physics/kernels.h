// A problem's kernels on one device. kernels/cpu/sweeps and kernels/cuda/sweeps implement them.
#pragma once

#include "halo/butterfly.h"
#include "halo/passes.h"
#include "physics/formula.h"
#include "physics/scalars.h"

typedef struct {
    uint64_t checksum; // the wrapping sum of every owned cell's formula_cell_hash()
    double difference; // the largest |cell - formula|; infinite if any cell is not finite
} FieldStats;

// Each of a combination's parts is MAX_SUMS totals. The rest is device memory, and may be NULL.
typedef struct {
    Combination combination;
    Sums *sums;       // the parts, where it has no `from`; they are left empty
    Scalars *scalars; // take the decision
    Decision decision;
} CombineJob;

typedef struct ProblemKernels ProblemKernels;
struct ProblemKernels {
    Kernels step; // for the engine
    Device *device;
    Problem problem;

    // Fills the owned cells of the formula's variable in the main store, or else compares them with
    // it. Needs idle lanes, and is done when it returns.
    FieldStats (*visit)(ProblemKernels *kernels, const Layout *layout, void *field,
                        const Formula *formula, bool fills);

    void (*vectors)(ProblemKernels *kernels, const VectorJob *job); // queued on the bulk lane
    void (*combine)(ProblemKernels *kernels, Lane lane, const CombineJob *job);
    Weights weights; // the caller's, for the sweeps of a second-order equation
};

// The caller frees them with free().
ProblemKernels *cpu_kernels_create(Device *device, const Problem *problem);
ProblemKernels *cuda_kernels_create(Device *device, const Problem *problem);
