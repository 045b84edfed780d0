#pragma once

#include <cstring>
#include <cuda_runtime.h>

extern "C" {
#include "device/device.h"
}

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
