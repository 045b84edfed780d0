// Describes the first visible GPU. Each measurement has a file of its own.
#include "lab/tools.cuh"

MeasurePriority lab_priority;
MeasureReserve lab_reserve;
MeasureFirstStart lab_first_start;
MeasureLaunchOrder lab_launch_order;
MeasureThreads lab_threads;
MeasureQueueDepth lab_queue_depth;

bool lab_gpu_find(LabGpu *gpu, Error *error) {
    const char *why_none;
    if (cuda_gpu_count(&why_none) <= 0)
        return error_set(error, STATUS_FAILURE, "%s", why_none);
    *gpu = {lab_priority,     lab_reserve, lab_first_start,
            lab_launch_order, lab_threads, lab_queue_depth};
    cudaDeviceProp properties;
    CUDA_CHECK(cudaGetDeviceProperties(&properties, 0));
    snprintf(gpu->name, sizeof gpu->name, "%.*s", (int)sizeof gpu->name - 1, properties.name);
    gpu->multiprocessors = properties.multiProcessorCount;
    CUDA_CHECK(cudaDeviceGetStreamPriorityRange(&gpu->lowest_priority, &gpu->highest_priority));
    CUDA_CHECK(cudaDriverGetVersion(&gpu->driver_version));
    CUDA_CHECK(cudaRuntimeGetVersion(&gpu->runtime_version));
    gpu->free_bytes = cuda_free_bytes();
    return true;
}
