// A problem's kernels on a GPU. Each launcher takes the stream to queue on; halo/passes.h and
// physics/kernels.h say what they do.
#pragma once

#include "cuda/runtime/check.h"

extern "C" {
#include "physics/kernels.h"
}

struct CudaKernels : ProblemKernels {
    double scale;
    int planes_per_block; // 0: the tuned number. More makes blocks that hold an SM for longer.
    int multiprocessors;  // this rank's share of them
    int shared_bytes_per_block;
    bool has_tma, shares_gpu;
    bool start_early; // see early.cuh
};

// Loads every kernel of a step on the current GPU. The result has no device and no operations.
CudaKernels kernels_load(const Problem *problem);

void launch_sweep(const CudaKernels *kernels, cudaStream_t stream, const Sweep *sweep,
                  const void *from, void *to);
void launch_faces(const CudaKernels *kernels, cudaStream_t stream, const Piece *pieces, int count,
                  void *const buffers[]);

// Fills a field from a formula, or else compares it with that. Waits for the stream.
FieldStats kernels_visit(const CudaKernels *kernels, cudaStream_t stream, const Layout *layout,
                         void *field, const Formula *formula, bool fills);
