// Finds and describes GPUs. Safe to call on a machine with no driver.
#include "cuda/runtime/cuda_device.h"
#include "cuda/runtime/driver.h"

#include <cstdio>
#include <unistd.h>

#ifndef HALOAPP_CUDA_ARCHS
#define HALOAPP_CUDA_ARCHS "nvcc's default architecture"
#endif

int cuda_gpu_count(const char **why_none) {
    int count = 0, driver = 0;
    const cudaError_t code = cudaGetDeviceCount(&count);
    if (code == cudaSuccess && count > 0)
        return count;
    (void)cudaGetLastError(); // the answer is "none", not a failure
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver <= 0) {
        const bool has_device = access("/dev/nvidiactl", F_OK) == 0;
        *why_none = has_device ? "the driver's library libcuda.so.1 cannot be loaded"
                               : "no NVIDIA driver is installed";
        return has_device ? GPUS_UNUSABLE : 0;
    }
    const bool absent = code == cudaSuccess || code == cudaErrorNoDevice;
    *why_none = absent ? "no GPU is visible" : cudaGetErrorString(code);
    return absent ? 0 : GPUS_UNUSABLE;
}

// Of a MIG instance, only this version of the call gives its own, and not that of the whole GPU.
void cuda_uuid_text(int device, char (&text)[sizeof(Gpu::uuid)]) {
    const auto ask = DRIVER_FUNCTION(cuDeviceGetUuid, 11040);
    CUuuid uuid;
    if (!ask || ask(&uuid, device) != CUDA_SUCCESS)
        fatal("cuDeviceGetUuid failed");
    int length = snprintf(text, sizeof text, "GPU");
    for (int i = 0; i < 16; i++) {
        const bool dash = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        length += snprintf(text + length, sizeof text - length, "%s%02x", dash ? "-" : "",
                           (unsigned char)uuid.bytes[i]);
    }
}

static void ask_about_mps(int device, Gpu *gpu) {
    const auto mps_enabled = static_cast<cudaDeviceAttr>(133); // has a name only from CUDA 12.3 on
    int enabled = 0;
    gpu->mps_unknown = cudaDeviceGetAttribute(&enabled, mps_enabled, device) != cudaSuccess;
    if (gpu->mps_unknown)
        (void)cudaGetLastError();
    gpu->under_mps = enabled;
}

int cuda_gpu_current(void) {
    int index = 0;
    CUDA_CHECK(cudaGetDevice(&index));
    return index;
}

// Compiled for the same architectures as every other kernel.
static __global__ void empty_kernel() {
}

const char *cuda_gpu_try(int index) {
    cudaFuncAttributes attributes;
    cudaError_t code = cudaSetDevice(index);
    if (code == cudaSuccess)
        code = cudaFuncGetAttributes(&attributes, empty_kernel); // creates the context
    (void)cudaGetLastError();
    if (code == cudaErrorNoKernelImageForDevice || code == cudaErrorInvalidDeviceFunction)
        return "this build is for " HALOAPP_CUDA_ARCHS "; build again with this GPU's CUDA_ARCH";
    return code == cudaSuccess ? nullptr : cudaGetErrorString(code);
}

Gpu cuda_gpu_select(int index) {
    CUDA_CHECK(cudaSetDevice(index));
    CUDA_CHECK(cudaFree(nullptr)); // creates the context now
    cudaDeviceProp properties;
    CUDA_CHECK(cudaGetDeviceProperties(&properties, index));
    int lowest = 0, highest = 0;
    CUDA_CHECK(cudaDeviceGetStreamPriorityRange(&lowest, &highest));

    Gpu gpu = {};
    snprintf(gpu.name, sizeof gpu.name, "%.*s", (int)sizeof gpu.name - 1, properties.name);
    cuda_uuid_text(index, gpu.uuid);
    gpu.has_priorities = lowest != highest;
    ask_about_mps(index, &gpu);
    int flushes = 0;
    CUDA_CHECK(cudaDeviceGetAttribute(&flushes, cudaDevAttrCanFlushRemoteWrites, index));
    gpu.flushes_remote_writes = flushes;
    CUDA_CHECK(cudaDriverGetVersion(&gpu.driver_version));
    CUDA_CHECK(cudaRuntimeGetVersion(&gpu.runtime_version));
    return gpu;
}

size_t cuda_free_bytes(void) {
    size_t free_bytes = 0, total_bytes = 0;
    CUDA_CHECK(cudaMemGetInfo(&free_bytes, &total_bytes));
    return free_bytes;
}

const char *cuda_build_description(void) {
    static char text[512];
    snprintf(text, sizeof text, "%d.%d for %s, %s NCCL, %s NVSHMEM", CUDART_VERSION / 1000,
             CUDART_VERSION % 1000 / 10, HALOAPP_CUDA_ARCHS, cuda_nccl_ops() ? "with" : "without",
             cuda_nvshmem_ops() ? "with" : "without");
    return text;
}
