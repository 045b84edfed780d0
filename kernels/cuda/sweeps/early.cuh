// Programmatic dependent launch: a kernel's blocks start while the one before it on the stream
// still runs, and then wait for it. That hides most of the gap between two short kernels.
#pragma once

#include "cuda/sweeps/kernels.h"

// Must come before the kernel's first access to memory. The next kernel may start only after the
// wait, so its blocks never hold an SM while this rank waits for another.
DEVICE_FUNCTION void await_last_kernel() {
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
    cudaTriggerProgrammaticLaunchCompletion();
#endif
}

// The kernel must have been compiled with that wait, and graphs must know of it.
template <typename Kernel> bool may_start_early(Kernel kernel) {
    cudaFuncAttributes attributes;
    CUDA_CHECK(cudaFuncGetAttributes(&attributes, kernel));
    return attributes.ptxVersion >= 90 && cuda_version() >= 12030;
}

template <typename Job>
void launch_early(const char *what, void (*kernel)(Job), dim3 grid, dim3 block,
                  const CudaKernels *kernels, cudaStream_t stream, const Job &job) {
#if CUDART_VERSION >= 12030
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config = {grid, block, 0, stream, &early, 1};
    if (kernels->start_early)
        return cuda_check(cudaLaunchKernelEx(&config, kernel, job), what);
#endif
    launch(what, kernel, grid, block, stream, job);
}
