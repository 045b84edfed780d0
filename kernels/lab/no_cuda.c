// Takes the place of the experiments in a build without CUDA.
#include "lab/measure.h"

bool lab_gpu_find(LabGpu *gpu, Error *error) {
    (void)gpu;
    return error_set(error, STATUS_FAILURE, "this halolab was built without CUDA");
}
