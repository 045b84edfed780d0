// The kernels' launchers. Each takes the stream to queue on; see backend.h for what they do.
#pragma once

#include "cuda/runtime/check.h"

// The problem, and the kernels that are compiled for it.
struct Kernels {
    Stencil stencil;
    Precision precision;
    double scale;
    int variables;
    int planes_per_block; // 0: the tuned number. More makes blocks that hold an SM for longer.
    int multiprocessors, shared_bytes_per_block;
};

// Loads every kernel of a step: a lazy load waits for the device, which may wait for a neighbour.
Kernels kernels_load(const BackendOptions *options);

void launch_sweep(const Kernels *kernels, cudaStream_t stream, const Sweep *sweep, const void *from,
                  void *to);
void launch_move(const Kernels *kernels, cudaStream_t stream, const Piece *pieces, int count,
                 void *const buffers[BUFFERS]);
void launch_copy(cudaStream_t stream, void *to, const void *from, size_t bytes);

bool kernels_fuse(const Kernels *kernels, int steps, int64_t thickness[AXES]);

// These two wait for the stream.
void kernels_fill(const Kernels *kernels, cudaStream_t stream, const Layout *layout, void *field,
                  const Formula *formula);
Survey kernels_survey(const Kernels *kernels, cudaStream_t stream, const Layout *layout,
                      const void *field, const Formula *formula);
