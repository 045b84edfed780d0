// Functions of the driver and of optional libraries. They are looked up, because a program that is
// linked to a library cannot start where there is none.
#pragma once

#include "cuda/runtime/check.h"

#include <cuda.h>
#include <dlfcn.h>

// The function as CUDA `version` declared it, or null if the driver is older than that.
#define DRIVER_FUNCTION(name, version)                                                             \
    reinterpret_cast<decltype(&::name)>(driver_function(#name, version))

inline void *driver_function(const char *name, int version) {
    int driver = 0;
    CUDA_CHECK(cudaDriverGetVersion(&driver));
    void *function = nullptr;
    if (driver < version)
        return nullptr;
#if CUDART_VERSION >= 12050
    CUDA_CHECK(cudaGetDriverEntryPointByVersion(name, &function, version, cudaEnableDefault));
#else
    CUDA_CHECK(cudaGetDriverEntryPoint(name, &function, cudaEnableDefault));
#endif
    return function;
}

// From a library that dlopen() gave. If it is not there, dlerror() says so.
template <typename Function>
bool find_function(void *library, const char *name, Function &function) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    return function != nullptr;
}
