// Queues the adding up of a global sum's parts on a lane of the CPU.
#include "cpu/sweeps/kernels.h"

typedef struct {
    Task task;
    CombineJob job;
} CombineTask;

static int64_t combine(const Task *task, Range units, bool continues, void *scratch) {
    (void)units, (void)continues, (void)scratch;
    const CombineJob *job = &((const CombineTask *)task)->job;
    const Combination *parts = &job->combination;
    Total total[MAX_SUMS] = {0};
    for (int n = 0; n < MAX_SUMS; n++) {
        for (int copy = 0; job->sums && copy < SUM_COPIES; copy++) {
            const Total part = accumulator_total(&job->sums->copy[copy][n]);
            total_add(&total[n], &part);
        }
        for (int i = 0; i < parts->from_count; i++)
            total_add(&total[n], (const Total *)parts->from[i] + n);
    }
    if (job->sums)
        memset(job->sums, 0, sizeof *job->sums);
    for (int i = 0; i < parts->to_count; i++)
        memcpy(parts->to[i], total, sizeof total);
    if (job->scalars)
        decide(job->scalars, job->decision, reduced_of(total));
    return 1;
}

void cpu_combine(ProblemKernels *kernels, Lane lane, const CombineJob *job) {
    const CombineTask task = {{.units = 1, .bytes = sizeof(Sums), .run = combine}, *job};
    lanes_add(kernels->device, lane, &task.task, sizeof task);
    lanes_launch(kernels->device);
}
