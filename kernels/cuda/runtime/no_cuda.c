// Takes the place of this folder in a build without CUDA.
#include "device/device.h"

static const char *const absent = "this haloapp was built without CUDA";

int cuda_gpu_count(const char **why_none) {
    *why_none = absent;
    return 0;
}

int cuda_gpu_current(void) {
    return 0;
}

const char *cuda_gpu_try(int index) {
    (void)index;
    return absent;
}

Gpu cuda_gpu_select(int index) {
    fatal("cannot use GPU %d: %s", index, absent);
}

size_t cuda_free_bytes(void) {
    return 0;
}

Device *cuda_device_create(const DeviceOptions *options) {
    (void)options;
    fatal("%s", absent);
}

const char *cuda_build_description(void) {
    return NULL;
}
