// The copy bandwidth that the step is compared with, and the cost of a launch.
#include "analysis/analysis.h"
#include "analysis/benchmark.h"
#include "app/job.h"

#include <math.h>

// A pass must dwarf the 20 us or so of its start, its end and its barriers.
static const double PASS_SECONDS = 0.01, BUDGET_SECONDS = 0.1;
enum { LEAST_COPIES = 2, MOST_COPIES = 1000, LEAST_ROUNDS = 3, MOST_ROUNDS = 5 };
enum { LEAST_LAUNCHES = 10, MOST_LAUNCHES = 200, LAUNCH_ROUNDS = 3, TINY_BYTES = 16 };

typedef void Copy(Backend *backend, Lane lane, void *to, const void *from, size_t bytes);

static size_t field_bytes(const Solver *solver) {
    return (size_t)solver->plan->layout.elements * solver->plan->value_bytes;
}

// Back and forth like the step, so that a cache helps both alike.
static void queue_copies(Solver *solver, Copy *copy, size_t bytes, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        const int64_t from = (solver->current + i) % 2;
        copy(solver->backend, LANE_BULK, solver->field[1 - from], solver->field[from], bytes);
    }
}

static void queue_memcpy(Solver *solver, int64_t count) {
    queue_copies(solver, solver->backend->copy, field_bytes(solver), count);
}

static void queue_copy_kernel(Solver *solver, int64_t count) {
    queue_copies(solver, solver->backend->copy_kernel, field_bytes(solver), count);
}

static void queue_tiny_kernel(Solver *solver, int64_t count) {
    queue_copies(solver, solver->backend->copy_kernel, TINY_BYTES, count);
}

static Pass calibrated(Solver *solver, void (*queue)(Solver *, int64_t), int least, int most) {
    Pass pass = {solver, queue, PARTS_ALL, solver->schedule, PASS_SECONDS, least, most, 0};
    pass_calibrate(&pass);
    return pass;
}

// Noise only ever slows a copy down, so the best round is the one that counts.
void analysis_measure_copy(Solver *solver, Results *results) {
    enum { METHODS = 2 };
    Pass passes[METHODS];
    passes[0] = calibrated(solver, queue_memcpy, LEAST_COPIES, MOST_COPIES);
    passes[1] = calibrated(solver, queue_copy_kernel, LEAST_COPIES, MOST_COPIES);

    PassTime best = {NAN, INFINITY, 0};
    double spent = 0;
    for (int round = 1, rounds = 1; round <= rounds; round++) {
        for (int i = 0; i < METHODS; i++) {
            const PassTime time = pass_time(&passes[i]);
            spent += time.spent;
            if (time.all < best.all)
                best = time;
        }
        rounds = pass_rounds(BUDGET_SECONDS, spent / round, LEAST_ROUNDS, MOST_ROUNDS);
    }
    const double gigabytes = 2e-9 * (double)field_bytes(solver);
    results->copy_bandwidth_gbs = gigabytes / best.own;
    results->summary.copy_bandwidth_gbs = job_sum(gigabytes) / best.all;
}

void analysis_time_launch(Solver *solver, Results *results) {
    Pass pass = calibrated(solver, queue_tiny_kernel, LEAST_LAUNCHES, MOST_LAUNCHES);
    double best = INFINITY;
    for (int round = 0; round < LAUNCH_ROUNDS; round++)
        best = fmin(best, pass_time(&pass).own);
    results->summary.launch_seconds = job_max(best);
}
