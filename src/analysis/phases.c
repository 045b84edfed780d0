// Traces a few steps, and from them takes the phase times and the spans for the output.
#include "analysis/benchmark.h"
#include "analysis/statistics.h"
#include "analysis/timeline.h"
#include "app/job.h"

#include <math.h>
#include <stdlib.h>

static const double BUDGET_SECONDS = 0.03;

// The first exchange after a barrier finds the device idle and the ranks out of step.
enum { SKIPPED_STEPS = 1, LEAST_STEPS = 3 };

// The output keeps this much, so that its size does not grow with the job.
enum { KEPT_STEPS = 4, KEPT_RANKS = 64 };

static Timeline trace_pass(Solver *solver, Trace *trace, Parts parts, Schedule schedule,
                           int steps) {
    const Schedule own_schedule = solver->schedule;
    solver_drain(solver);
    trace_start(trace);
    solver->trace = trace;
    solver->parts = parts;
    solver->schedule = schedule;
    solver_time(solver, (int64_t)(SKIPPED_STEPS + steps) * solver->config->fuse);
    solver->trace = NULL;
    solver->parts = PARTS_ALL;
    solver->schedule = own_schedule;

    Timeline timeline = {0};
    timeline.spans = trace_collect(trace, &timeline.count);
    timeline_keep(&timeline, SKIPPED_STEPS, steps);
    return timeline;
}

// `seconds` is 0 on a rank that has no such phase.
static PhaseSpread spread_over_ranks(double seconds) {
    const bool present = seconds > 0;
    const int64_t ranks = job_sum_count(present);
    if (!ranks)
        return (PhaseSpread){NAN, NAN, NAN, -1};
    PhaseSpread spread;
    spread.min = -job_max(present ? -seconds : -INFINITY);
    spread.mean = job_sum(seconds) / (double)ranks;
    spread.max = job_max(seconds);
    spread.slowest_rank = (int)job_max_count(seconds == spread.max ? job_rank() : -1);
    return spread;
}

static void note_phases(const Timeline *timeline, int fuse, Results *results) {
    results->phase_samples = timeline->steps;
    for (Phase phase = 0; phase < PHASES; phase++) {
        double *samples = allocate((size_t)timeline->steps, sizeof *samples);
        double sorted[MAX_TRACED_STEPS];
        for (int step = 0; step < timeline->steps; step++)
            sorted[step] = samples[step] = timeline_phase_seconds(timeline, step, phase) / fuse;
        free(results->phase_seconds[phase]);
        results->phase_seconds[phase] = samples;
        results->phases[phase] = spread_over_ranks(statistics_median(sorted, timeline->steps));
    }
}

static bool keeps_spans(const Results *results) {
    for (Phase phase = 0; phase < PHASES; phase++)
        if (results->phases[phase].slowest_rank == job_rank())
            return true;
    return job_rank() < KEPT_RANKS;
}

// Takes over the timeline's spans.
static void note_spans(Timeline *timeline, Results *results) {
    const bool keeps = keeps_spans(results);
    timeline_keep(timeline, 0, keeps ? (int)smaller(timeline->steps, KEPT_STEPS) : 0);
    const double offset = trace_clock_offset(keeps);
    const double begin = timeline_extent(timeline, 0).begin + offset;
    const double origin = -job_max(isnan(begin) ? -INFINITY : -begin);
    for (int i = 0; i < timeline->count; i++) {
        Span *span = &timeline->spans[i];
        span->begin = span->begin + offset - origin;
        span->end = span->end + offset - origin;
    }
    free(results->spans);
    results->spans = timeline->spans;
    results->span_count = timeline->count;
}

void analysis_trace(Solver *solver, Results *results) {
    const int fuse = solver->config->fuse;
    const int steps = pass_rounds(BUDGET_SECONDS, results->notes.step.value * fuse, LEAST_STEPS,
                                  MAX_TRACED_STEPS);
    Trace *trace = trace_create(solver->backend, SKIPPED_STEPS + steps);
    // On one lane, a fused step's shell and its bulk cannot hold each other up.
    Timeline sweeps = trace_pass(solver, trace, PARTS_BULK, SCHEDULE_SERIAL, steps);
    Timeline exchange = trace_pass(solver, trace, PARTS_EXCHANGE, solver->schedule, steps);
    Timeline real = trace_pass(solver, trace, PARTS_ALL, solver->schedule, steps);
    trace_free(trace);

    results->notes.together = timeline_milestones(&real);
    results->notes.alone = timeline_milestones_alone(&sweeps, &exchange);
    timeline_set_alone(&real, &sweeps, &exchange);
    free(sweeps.spans);
    free(exchange.spans);
    note_phases(&real, fuse, results);
    note_spans(&real, results);
}
