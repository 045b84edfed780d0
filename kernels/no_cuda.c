// Takes the place of kernels/cuda in a build without CUDA.
#include "device/device.h"

static const char *const absent = "this haloapp was built without CUDA";

int cuda_gpu_count(const char **why_none) {
    *why_none = absent;
    return 0;
}

void cuda_gpu_prefer(int index) {
    (void)index;
}

Gpu cuda_gpu_select(int index) {
    fatal("cannot use GPU %d: %s", index, absent);
}

size_t cuda_free_bytes(void) {
    return 0;
}

Backend *cuda_backend_create(const BackendOptions *options) {
    (void)options;
    fatal("%s", absent);
}

const char *cuda_build_description(void) {
    return NULL;
}
