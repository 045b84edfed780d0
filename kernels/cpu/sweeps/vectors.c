// Queues a pass over whole arrays on the CPU's bulk lane.
#include "cpu/sweeps/kernels.h"

typedef struct {
    Task task; // a unit is one of vector_parts()
    VectorKernel *kernel;
    VectorJob job;
} VectorTask;

_Static_assert(sizeof(VectorTask) <= MAX_TASK_BYTES, "a lane must hold it");

static int64_t run_part(const Task *task, Range units, bool continues, void *scratch) {
    (void)continues, (void)scratch;
    const VectorTask *pass = (const VectorTask *)task;
    pass->kernel(&pass->job, (int)units.begin);
    return 1;
}

void cpu_vectors(ProblemKernels *kernels, const VectorJob *job) {
    const bool single = kernels->problem.precision == PRECISION_SINGLE;
    const VectorTask task = {{.units = vector_parts(&job->layout),
                              .bytes = (int64_t)layout_bytes(&job->layout),
                              .run = run_part},
                             (single ? vectors_single : vectors_double)[simd_chosen()],
                             *job};
    lanes_add(kernels->device, LANE_BULK, &task.task, sizeof task);
    lanes_launch(kernels->device);
}
