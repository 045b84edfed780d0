// The boundary kernel, and the table through which the engine and the solver reach every kernel.
#include "cuda/runtime/cuda_device.h"
#include "cuda/sweeps/boundary.cuh"
#include "cuda/sweeps/dispatch.cuh"

// The least stencil is as light as a copy.
template <typename P> constexpr bool LIGHT = P::radius == 1 && !P::box;

#if __CUDA_ARCH__ == 750
enum { LIGHT_THREADS = 1024 }; // all that such an SM holds
#else
enum { LIGHT_THREADS = 1280 };
#endif

// As many threads on an SM as can be without spilling registers.
template <typename P>
__global__ void __launch_bounds__(THREADS, (LIGHT<P>        ? LIGHT_THREADS
                                            : P::radius < 4 ? 1024
                                                            : 512) /
                                               THREADS)
    boundary_kernel(const __grid_constant__ FacesJob<typename P::real> job) {
    compute_tile<LIGHT<P>>(job, [&](const typename P::real *cell, const int64_t *stride) {
        return update_at({P::equation, P::stencil}, cell, stride[AXIS_X], stride[AXIS_Y],
                         stride[AXIS_Z], job.scale);
    });
}

void launch_faces(const CudaKernels *kernels, cudaStream_t stream, const Piece *pieces, int count,
                  void *const buffers[]) {
    with_traits(kernels, [&](auto traits) {
        launch_pieces<LIGHT<decltype(traits)>>(boundary_kernel<decltype(traits)>, stream, pieces,
                                               count, buffers, kernels->scale);
    });
}

void launch_sweep(const CudaKernels *kernels, cudaStream_t stream, const Sweep *sweep,
                  const void *from, void *to) {
    (sweep->steps > 1 ? fused_launch : single_step_launch)(kernels, stream, sweep, from, to);
}

CudaKernels kernels_load(const Problem *problem) {
    CudaKernels kernels = {};
    kernels.problem = *problem;
    kernels.scale = problem_scale(problem);
    CUDA_CHECK(cudaDeviceGetAttribute(&kernels.multiprocessors, cudaDevAttrMultiProcessorCount,
                                      cuda_gpu_current()));
    CUDA_CHECK(cudaDeviceGetAttribute(&kernels.shared_bytes_per_block,
                                      cudaDevAttrMaxSharedMemoryPerBlockOptin, cuda_gpu_current()));
    int major = 0;
    CUDA_CHECK(
        cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, cuda_gpu_current()));
    kernels.has_tma = major >= 9; // a later GPU may be running Hopper's PTX
    single_step_load(&kernels);
    fused_load(&kernels);
    with_traits(&kernels, [](auto traits) { load_kernel(boundary_kernel<decltype(traits)>); });
    return kernels;
}

static CudaKernels *own(void *kernels) {
    return static_cast<CudaKernels *>(static_cast<ProblemKernels *>(kernels));
}

ProblemKernels *cuda_kernels_create(Device *device, const Problem *problem) {
    CudaKernels *cuda = own(allocate(1, sizeof *cuda));
    *cuda = kernels_load(problem);
    cuda->device = device;
    cuda->multiprocessors = (int)larger(1, cuda->multiprocessors / device->options.ranks_at_once);
    cuda->shares_gpu = device->options.ranks_at_once > 1;
    cuda->step.fixed_tiles = true;
    cuda->step.stores_faces = true;
    cuda->step.sweep = [](Kernels *self, Lane lane, const Sweep *sweep, const void *from,
                          void *to) {
        CudaKernels kernels = *own(self);
        const Device *device = kernels.device;
        const int reserved = lane == LANE_BULK ? device->reserved_sms : 0;
        kernels.multiprocessors = (int)larger(
            1, kernels.multiprocessors - divide_up(reserved, device->options.ranks_at_once));
        launch_sweep(&kernels, stream_of(kernels.device, lane), sweep, from, to);
    };
    cuda->step.tiles = [](Kernels *self, int steps, int64_t *thickness) {
        if (steps > 1)
            return fused_tiles(own(self), steps, thickness);
        single_step_tiles(own(self), thickness);
        return true;
    };
    cuda->step.compute_faces = [](Kernels *self, Lane lane, const Piece *pieces, int count,
                                  void *const *buffers) {
        launch_faces(own(self), stream_of(own(self)->device, lane), pieces, count, buffers);
    };
    cuda->step.tile_limits = resident_load(cuda);
    cuda->step.run_resident = [](Kernels *self, Lane lane, const Layout *layout,
                                 const ResidentSteps *steps, const void *from, void *to) {
        resident_launch(own(self), stream_of(own(self)->device, lane), layout, steps, from, to);
    };
    cuda->visit = [](ProblemKernels *self, const Layout *layout, void *field,
                     const Formula *formula, bool fills) {
        return kernels_visit(own(self), stream_of(self->device, LANE_BULK), layout, field, formula,
                             fills);
    };
    vectors_load(cuda);
    cuda->vectors = [](ProblemKernels *self, const VectorJob *job) {
        vectors_launch(own(self), stream_of(self->device, LANE_BULK), job);
    };
    combine_load(cuda);
    cuda->combine = [](ProblemKernels *self, Lane lane, const CombineJob *job) {
        combine_launch(own(self), stream_of(self->device, lane), job);
    };
    return cuda;
}
