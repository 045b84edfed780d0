// With `emulate_gpu`, the product finds a GPU for every rank, whatever the machine has.
#include "faults.h"

enum { EMULATED_GPUS = 64, CUDA_VERSION = 13000 };

WRAPPED(cuda_gpu_count);
WRAPPED(cuda_gpu_current);
WRAPPED(cuda_gpu_try);
WRAPPED(cuda_gpu_select);
WRAPPED(cuda_free_bytes);

int WRAP(cuda_gpu_count)(const char **why_none) {
    return faults()->emulate_gpu ? EMULATED_GPUS : REAL(cuda_gpu_count)(why_none);
}

int WRAP(cuda_gpu_current)(void) {
    return faults()->emulate_gpu ? world_rank() : REAL(cuda_gpu_current)();
}

const char *WRAP(cuda_gpu_try)(int index) {
    return faults()->emulate_gpu ? NULL : REAL(cuda_gpu_try)(index);
}

static Gpu emulated_gpu(int index) {
    Gpu gpu = {.name = "emulated GPU",
               .has_priorities = true,
               .flushes_remote_writes = !faults()->no_flush,
               .driver_version = faults()->driver_12_4 ? 12040 : CUDA_VERSION,
               .runtime_version = CUDA_VERSION};
    snprintf(gpu.uuid, sizeof gpu.uuid, "GPU-emulated-%d", index);
    return gpu;
}

Gpu WRAP(cuda_gpu_select)(int index) {
    Gpu gpu = faults()->emulate_gpu ? emulated_gpu(faults()->old_driver ? 0 : index)
                                    : REAL(cuda_gpu_select)(index);
    gpu.mps_unknown |= faults()->old_driver;
    gpu.under_mps &= !faults()->old_driver;
    return gpu;
}

size_t WRAP(cuda_free_bytes)(void) {
    return faults()->emulate_gpu ? (size_t)4 << 30 : REAL(cuda_free_bytes)();
}
