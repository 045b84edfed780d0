// Queues a pass over whole arrays on the CPU's bulk lane.
#include "cpu/sweeps/kernels.h"

typedef struct {
    Task task; // a unit is a row
    const VectorKernels *code;
    VectorJob job;
} VectorTask;

_Static_assert(sizeof(VectorTask) <= MAX_TASK_BYTES, "a lane must hold it");

static int64_t run_rows(const Task *task, Range units, bool continues, void *scratch) {
    (void)continues, (void)scratch;
    const VectorTask *pass = (const VectorTask *)task;
    const int64_t length = pass->job.layout.store[STORE_MAIN].view.stride[AXIS_Y];
    const int64_t rows = smaller(divide_up(4L * CALL_CELLS, length), units.end - units.begin);
    VectorJob job = pass->job;
    job.factors = job.decided ? *job.decided : job.factors;
    pass->code->pass(&job, (Range){units.begin, units.begin + rows});
    return rows;
}

void cpu_vectors(ProblemKernels *kernels, const VectorJob *job) {
    const VectorTask task = {{.units = vector_rows(&job->layout),
                              .bytes = (int64_t)layout_bytes(&job->layout),
                              .run = run_rows},
                             vector_kernels(kernels->problem.precision),
                             *job};
    lanes_add(kernels->device, LANE_BULK, &task.task, sizeof task);
    lanes_launch(kernels->device);
}
