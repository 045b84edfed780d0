// From the run's equation, stencil and precision to the kernel that was compiled for them.
#pragma once

#include "cuda/sweeps/kernels.h"
#include "physics/update.h"

template <typename Real, Stencil STENCIL, EquationKind EQUATION> struct Traits {
    using real = Real;
    static constexpr Stencil stencil = STENCIL;
    static constexpr EquationKind equation = EQUATION;
    static constexpr Stepping stepping = equation_stepping(EQUATION);
    static constexpr bool box = stencil_spec(STENCIL).shape == SHAPE_BOX;
    static constexpr int radius = stencil_spec(STENCIL).radius;
    static constexpr bool edge_stores = gpu_has_edge_stores(EQUATION, STENCIL); // in single steps
    static constexpr int width = 16 / sizeof(Real); // cells in one memory access
};

#define CALL_FOR_STENCIL(kind, id, ...)                                                            \
    if (scheme.equation == (kind) && scheme.stencil == (id))                                       \
        return action(Traits<real, id, kind>());
#define CALL_FOR_EQUATION(kind, ...) FOR_EACH_STENCIL(CALL_FOR_STENCIL, kind)

template <typename real, typename Action> auto with_scheme(Scheme scheme, Action action) {
    FOR_EACH_EQUATION(CALL_FOR_EQUATION)
    fatal("no kernel was compiled for stencil %d of equation %d", scheme.stencil, scheme.equation);
}

// Calls action(Traits<real, stencil, equation>()).
template <typename Action> auto with_traits(const CudaKernels *kernels, Action action) {
    const Problem &problem = kernels->problem;
    return problem.precision == PRECISION_DOUBLE ? with_scheme<double>(problem.scheme, action)
                                                 : with_scheme<float>(problem.scheme, action);
}

void single_step_load(const CudaKernels *kernels);
void single_step_tiles(const CudaKernels *kernels, int64_t thickness[AXES]);
void single_step_launch(const CudaKernels *kernels, cudaStream_t stream, const Sweep *sweep,
                        const void *from, void *to);
TileLimits resident_load(const CudaKernels *kernels);
void resident_launch(const CudaKernels *kernels, cudaStream_t stream, const Layout *layout,
                     const ResidentSteps *steps, const void *from, void *to);
void vectors_load(const CudaKernels *kernels);
void vectors_launch(const CudaKernels *kernels, cudaStream_t stream, const VectorJob *job);
void combine_load(CudaKernels *kernels);
void combine_launch(const CudaKernels *kernels, cudaStream_t stream, const CombineJob *job);
void fused_load(const CudaKernels *kernels);
bool fused_tiles(const CudaKernels *kernels, int steps, int64_t thickness[AXES]);
void fused_launch(const CudaKernels *kernels, cudaStream_t stream, const Sweep *sweep,
                  const void *from, void *to);
