// Takes the place of this folder in a build without CUDA, where there is no GPU to call it for.
#include "physics/kernels.h"

ProblemKernels *cuda_kernels_create(Device *device, const Problem *problem) {
    (void)device, (void)problem;
    fatal("this haloapp was built without CUDA");
}
