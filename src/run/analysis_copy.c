// The copy bandwidth that the step is compared with, and the cost of a launch.
#include "job.h"
#include "run/analysis.h"
#include "run/analysis_passes.h"

#include <math.h>

// A pass must dwarf the 20 us or so of its start, its end and its barriers.
static const double PASS_SECONDS = 0.01, BUDGET_SECONDS = 0.1;
enum { LEAST_COPIES = 2, MOST_COPIES = 1000, LEAST_ROUNDS = 3, MOST_ROUNDS = 5 };
enum { LAUNCHES = 200, LAUNCH_ROUNDS = 3, TINY_BYTES = 16 };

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

// Noise only ever slows a copy down, so the best round is the one that counts.
void analysis_measure_copy(Solver *solver, Results *results) {
    Pass passes[] = {{solver, queue_memcpy, PARTS_ALL, solver->schedule, 0},
                     {solver, queue_copy_kernel, PARTS_ALL, solver->schedule, 0}};
    enum { METHODS = sizeof passes / sizeof *passes };
    for (int i = 0; i < METHODS; i++)
        pass_calibrate(&passes[i], PASS_SECONDS, LEAST_COPIES, MOST_COPIES);

    PassTime best = {NAN, INFINITY};
    for (int round = 0, rounds = 1; round < rounds; round++) {
        double round_seconds = 0;
        for (int i = 0; i < METHODS; i++) {
            const PassTime time = pass_time(&passes[i]);
            round_seconds += time.all * (double)passes[i].repeats;
            if (time.all < best.all)
                best = time;
        }
        rounds = pass_rounds(BUDGET_SECONDS, round_seconds, LEAST_ROUNDS, MOST_ROUNDS);
    }
    const double gigabytes = 2e-9 * (double)field_bytes(solver);
    results->copy_bandwidth_gbs = gigabytes / best.own;
    results->summary.copy_bandwidth_gbs = job_sum(gigabytes) / best.all;
}

void analysis_time_launch(Solver *solver, Results *results) {
    const Pass pass = {solver, queue_tiny_kernel, PARTS_ALL, solver->schedule, LAUNCHES};
    double best = INFINITY;
    for (int round = 0; round < LAUNCH_ROUNDS; round++)
        best = fmin(best, pass_time(&pass).own);
    results->summary.launch_seconds = job_max(best);
}
