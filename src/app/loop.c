#include "app/loop.h"

#include "app/job.h"
#include "util/clock.h"

#include <stdlib.h>

// More marks than strides in flight, so that reading the oldest never holds the host back.
enum { MARKS = STRIDES_AHEAD + 3 };

struct Loop {
    Solver *solver;
    Results *results;
    Progress progress;
    double seconds; // on this rank

    Event *mark[MARKS];
    int64_t mark_step[MARKS]; // counted from the first step
    int64_t marks_made, marks_read;
    double sample_seconds[MAX_SAMPLES];
};

Loop *loop_create(Solver *solver, Results *results, bool quiet) {
    const int64_t first = results->summary.step, last = solver->config->steps;
    Loop *loop = allocate(1, sizeof *loop);
    loop->solver = solver;
    loop->results = results;
    loop->progress = progress_create("step", first, last, quiet || job_rank() != 0);
    for (int i = 0; i < MARKS; i++)
        loop->mark[i] = solver->backend->event_create(solver->backend, true);
    results->summary.first_step = first;
    results->steps_per_sample =
        round_up(larger(1, divide_up(last - first, MAX_SAMPLES)), solver_stride(solver));
    return loop;
}

void loop_free(Loop *loop) {
    for (int i = 0; i < MARKS; i++)
        loop->solver->backend->event_free(loop->solver->backend, loop->mark[i]);
    free(loop);
}

void loop_warm_up(Solver *solver, bool quiet, Stop *stop) {
    const int64_t steps = solver->config->warmup, stride = solver_stride(solver);
    Progress progress = progress_create("warm-up step", 0, steps, quiet || job_rank() != 0);
    for (int64_t done = 0; done < steps && !stop->reason; done += stride) {
        solver_advance(solver, smaller(stride, steps - done));
        progress_update(&progress, done + stride);
        stop_requested(stop);
    }
}

// Credits the time between the two oldest marks to its sample.
static void read_mark(Loop *loop) {
    Backend *backend = loop->solver->backend;
    Results *results = loop->results;
    const int64_t begin = loop->marks_read % MARKS, end = ++loop->marks_read % MARKS;
    const int64_t sample = loop->mark_step[begin] / results->steps_per_sample;
    solver_wait(loop->solver, loop->mark[end]);
    loop->sample_seconds[sample] +=
        backend->seconds_between(backend, loop->mark[begin], loop->mark[end]);
    results->step_seconds[sample] =
        loop->sample_seconds[sample] /
        (double)(loop->mark_step[end] - sample * results->steps_per_sample);
    results->step_samples = (int)sample + 1;
}

static void make_mark(Loop *loop, int64_t step) {
    if (loop->marks_made - loop->marks_read == MARKS)
        read_mark(loop);
    const int64_t index = loop->marks_made++ % MARKS;
    loop->solver->backend->record(loop->solver->backend, LANE_BULK, loop->mark[index]);
    loop->mark_step[index] = step;
}

void loop_run(Loop *loop, int64_t step, Stop *stop) {
    Solver *solver = loop->solver;
    Summary *summary = &loop->results->summary;
    const int64_t first = summary->first_step, goal = step - first, stride = solver_stride(solver);
    int64_t done = summary->step - first;
    if (done >= goal)
        return;

    const double start = solver_start_together(solver);
    loop->marks_read = loop->marks_made;
    make_mark(loop, done);
    for (bool last = false; !last;) {
        const int64_t steps = smaller(stride - done % stride, goal - done);
        solver_advance(solver, steps);
        done += steps;
        last = done == goal || stop_requested(stop);
        if (last || done % loop->results->steps_per_sample == 0)
            make_mark(loop, done);
        progress_update(&loop->progress, first + done);
    }
    solver_drain(solver);
    loop->seconds += clock_now() - start;

    while (loop->marks_read + 1 < loop->marks_made)
        read_mark(loop);
    summary->step = first + done;
    summary->seconds_per_step = job_max(loop->seconds) / (double)done;
}
