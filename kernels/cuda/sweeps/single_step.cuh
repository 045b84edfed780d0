// What the two kernels of a single step share: their arguments, and all that happens to a patch
// once the stencil has been applied to it.
#pragma once

#include "cuda/sweeps/blocks.cuh"
#include "cuda/sweeps/images.cuh"
#include "cuda/sweeps/sums.cuh"
#include "physics/leapfrog.h"

template <typename real> struct StepArguments {
    const real *from;
    int64_t to;                   // from `from`, which saves each thread a pointer
    int64_t row, plane, variable; // strides of the main store
    real scale;
    Blocks blocks;
    Images<real> images;
    Weights weights;
    Sums *sums;
};

template <typename real>
StepArguments<real> step_arguments(const CudaKernels *kernels, const Sweep *sweep,
                                   const Blocks &blocks, const void *from, void *to) {
    const View &main = sweep->layout->store[STORE_MAIN].view;
    return {static_cast<const real *>(from) + main.origin,
            ((intptr_t)to - (intptr_t)from) / (intptr_t)sizeof(real),
            main.stride[AXIS_Y],
            main.stride[AXIS_Z],
            main.variable_stride,
            (real)kernels->scale,
            blocks,
            images_of<real>(sweep, to),
            kernels->weights,
            static_cast<Sums *>(sweep->sums)};
}

// One thread's patch at (x, y). `cells` is always where it lies in the time level that is read.
template <typename P, int ROWS> class PatchOutput {
    using real = typename P::real;
    const StepArguments<real> &job;
    const int x, y;
    const PatchMask<P, ROWS> mask;
    const unsigned images;
    RunningSum dot;

    DEVICE_FUNCTION bool dots() const {
        return P::stepping == ITERATIVE && job.sums && !blockIdx.z; // not in the extra runs
    }
    DEVICE_FUNCTION const real *weights(int z) const {
        return static_cast<const real *>(job.weights.origin) + x + y * job.weights.row +
               z * job.weights.plane;
    }

    // The new level still holds the step before.
    DEVICE_FUNCTION void leap(Patch<P, ROWS> &next, const Patch<P, ROWS> &u, const real *cells,
                              int z) const {
        const Patch<P, ROWS> weight = load_patch<P, ROWS>(weights(z), job.weights.row);
        UNROLLED for (int r = 0; r < ROWS; r++) {
            // Not load_vector(), which is for memory that the kernel never writes.
            const auto previous =
                *reinterpret_cast<const Vector<P> *>(cells + job.to + r * job.row);
            UNROLLED for (int i = 0; i < P::width; i++) {
                real &value = next.row[r].at[i];
                value = leapfrog(u.row[r].at[i], previous.at[i], weight.row[r].at[i], value);
            }
        }
    }

  public:
    DEVICE_FUNCTION PatchOutput(const StepArguments<real> &job, const TiledBox &box, int x, int y)
        : job(job), x(x), y(y),
          mask({box.low[AXIS_X] - x, 0}, {box.high[AXIS_X] - x, box.high[AXIS_Y] - y}),
          images(images_met(job.images, x, y, mask)) {
    }

    // What put() will read for that plane.
    DEVICE_FUNCTION void prefetch(const real *cells, int z) const {
        if constexpr (P::stepping == SECOND_ORDER) {
            prefetch_patch<ROWS>(cells + job.to, job.row);
            if (job.weights.plane) // or every thread would ask L2 for the same few lines
                prefetch_patch<ROWS>(weights(z), job.weights.row);
        }
    }

    // `next` is the equation's update of the patch that `u()` gives.
    template <typename Old>
    DEVICE_FUNCTION void put(Patch<P, ROWS> next, Old u, const real *cells, int z) {
        if constexpr (P::stepping == SECOND_ORDER)
            leap(next, u(), cells, z);
        if (dots())
            add_products(dot, u(), next, mask);
        mask.template store_vectors<P::edge_stores ? KEPT : STREAMING>(
            next, const_cast<real *>(cells) + job.to, job.row);
        store_images(job.images, images, next, mask, {x, y, z});
        if (P::stepping != ITERATIVE && job.sums)
            raise_largest(job.sums, next, mask);
    }

    DEVICE_FUNCTION void finish() {
        if (dots())
            dot.flush(job.sums, 0);
    }
};
