#pragma once

#include <algorithm>
#include <cstring>
#include <cuda_runtime.h>
#include <type_traits>

extern "C" {
#include "device/device.h"
}

#define DEVICE_FUNCTION __device__ __forceinline__
#define UNROLLED _Pragma("unroll")
#define NOT_UNROLLED _Pragma("unroll 1")

enum { WARP = 32 };

#define CUDA_CHECK(call) cuda_check((call), #call)

inline void cuda_check(cudaError_t code, const char *call) {
    if (code != cudaSuccess)
        fatal("%.*s failed: %s", (int)strcspn(call, "("), call, cudaGetErrorString(code));
}

// For the calls whose failure the ranks can agree on.
inline bool cuda_succeeds(cudaError_t code, const char *call, Error *error) {
    if (code == cudaSuccess)
        return true;
    (void)cudaGetLastError(); // reported here, so not again after the next launch
    return error_set(error, STATUS_FAILURE, "%s failed: %s", call, cudaGetErrorString(code));
}

// What both the driver and this build support.
inline int cuda_version() {
    static const int version = [] {
        int driver = 0;
        CUDA_CHECK(cudaDriverGetVersion(&driver));
        return std::min(driver, CUDART_VERSION);
    }();
    return version;
}

// Not <<<>>> and cudaGetLastError(), which would also report an old error of the library's caller.
template <typename... Parameters>
void launch(const char *what, void (*kernel)(Parameters...), dim3 grid, dim3 block,
            cudaStream_t stream, const std::decay_t<Parameters> &...arguments) {
    void *addresses[] = {(void *)&arguments...};
    cuda_check(cudaLaunchKernel((const void *)kernel, grid, block, addresses, 0, stream), what);
}

// Loads a kernel now. A lazy load waits for the device, which may be waiting for a neighbour.
template <typename Kernel> void load_kernel(Kernel kernel) {
    cudaFuncAttributes attributes;
    CUDA_CHECK(cudaFuncGetAttributes(&attributes, kernel));
}

// Tiles are numbered along the grid's x dimension, the only one that is large enough.
inline unsigned grid_blocks(int64_t blocks) {
    if (blocks > INT32_MAX)
        fatal("a kernel launch needs %lld blocks, more than CUDA allows", (long long)blocks);
    return (unsigned)blocks;
}
