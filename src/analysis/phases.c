// Traces a few steps, and from them takes the phase times and the spans for the output.
#include "analysis/benchmark.h"
#include "analysis/statistics.h"
#include "analysis/timeline.h"

#include <math.h>
#include <stdlib.h>

static const double BUDGET_SECONDS = 0.03;

// The first exchange after a barrier finds the device idle and the ranks out of step.
enum { SKIPPED_STEPS = 1, LEAST_STEPS = 3 };

// The output keeps this much, so that its size does not grow with the job.
enum { KEPT_STEPS = 4, KEPT_RANKS = 64 };

enum { CLOCK_READINGS = 8 };

static Timeline trace_steps(Engine *engine, StepMode mode, int steps) {
    engine_drain(engine);
    trace_start(mode.trace);
    const int64_t fuse = engine_info(engine)->options.settings.fuse;
    benchmark_once(benchmark_of_steps(engine, mode, (SKIPPED_STEPS + steps) * fuse));
    Timeline timeline = {0};
    timeline.spans = trace_collect(mode.trace, &timeline.count);
    timeline_keep(&timeline, SKIPPED_STEPS, steps);
    return timeline;
}

// `seconds` is 0 on a rank that has no such phase.
static PhaseSpread spread_over_ranks(const Comm *comm, double seconds) {
    const bool present = seconds > 0;
    const int64_t ranks = comm_sum_count(comm, present);
    if (!ranks)
        return (PhaseSpread){NAN, NAN, NAN, -1};
    PhaseSpread spread;
    spread.min = -comm_max(comm, present ? -seconds : -INFINITY);
    spread.mean = comm_sum(comm, seconds) / (double)ranks;
    spread.max = comm_max(comm, seconds);
    spread.slowest_rank = (int)comm_max_count(comm, seconds == spread.max ? comm->rank : -1);
    return spread;
}

static void note_phases(const Comm *comm, const Timeline *timeline, int fuse, Results *results) {
    results->phase_samples = timeline->steps;
    for (Phase phase = 0; phase < PHASES; phase++) {
        double *samples = allocate((size_t)timeline->steps, sizeof *samples);
        double sorted[MAX_TRACED_STEPS];
        for (int step = 0; step < timeline->steps; step++)
            sorted[step] = samples[step] = timeline_phase_seconds(timeline, step, phase) / fuse;
        free(results->phase_seconds[phase]);
        results->phase_seconds[phase] = samples;
        results->phases[phase] =
            spread_over_ranks(comm, statistics_median(sorted, timeline->steps));
    }
}

// The peer read its clock between each question and its answer, which bounds the offset from both
// sides. If 0 is within those bounds, the two have one clock.
static double measure_offset(const Comm *comm, int peer) {
    double least = -INFINITY, most = INFINITY, theirs = NAN;
    for (int reading = 0; reading < CLOCK_READINGS; reading++) {
        const double asked = clock_now();
        comm_swap(comm, &asked, peer, &theirs, peer, sizeof theirs, 0);
        least = fmax(least, asked - theirs);
        most = fmin(most, clock_now() - theirs);
    }
    return least <= 0 && most >= 0 ? 0 : (least + most) / 2;
}

// What to add to this rank's clock to get rank 0's; 0 where not `wanted`.
static double clock_offset(const Comm *all, bool wanted) {
    Comm comm = comm_split(all, wanted); // rank 0 always is
    double offset = 0, time = NAN;
    for (int peer = 1; wanted && comm.rank == 0 && peer < comm.ranks; peer++) {
        const double theirs = measure_offset(&comm, peer);
        comm_swap(&comm, &theirs, peer, &time, NO_RANK, sizeof time, 0);
    }
    for (int reading = 0; wanted && comm.rank > 0 && reading <= CLOCK_READINGS; reading++) {
        // Questions, and last of all the offset.
        comm_swap(&comm, &time, NO_RANK, &offset, 0, sizeof offset, 0);
        time = clock_now();
        comm_swap(&comm, &time, reading < CLOCK_READINGS ? 0 : NO_RANK, &offset, NO_RANK,
                  sizeof time, 0);
    }
    comm_free(&comm);
    return offset;
}

static bool keeps_spans(const Comm *comm, const Results *results) {
    for (Phase phase = 0; phase < PHASES; phase++)
        if (results->phases[phase].slowest_rank == comm->rank)
            return true;
    return comm->rank < KEPT_RANKS;
}

// Takes over the timeline's spans.
static void note_spans(const Comm *comm, Timeline *timeline, Results *results) {
    const bool keeps = keeps_spans(comm, results);
    timeline_keep(timeline, 0, keeps ? (int)smaller(timeline->steps, KEPT_STEPS) : 0);
    const double offset = clock_offset(comm, keeps);
    const double begin = timeline_extent(timeline, 0).begin + offset;
    const double origin = -comm_max(comm, isnan(begin) ? -INFINITY : -begin);
    for (int i = 0; i < timeline->count; i++) {
        Span *span = &timeline->spans[i];
        span->rank = comm->rank;
        span->begin = span->begin + offset - origin;
        span->end = span->end + offset - origin;
    }
    free(results->spans);
    results->spans = timeline->spans;
    results->span_count = timeline->count;
}

void analysis_trace(Engine *engine, Results *results, Permit *permit) {
    const EngineInfo *info = engine_info(engine);
    const int fuse = info->options.settings.fuse;
    const Schedule own = info->options.settings.schedule;
    const int steps = benchmark_rounds(BUDGET_SECONDS, results->parts.step.value * fuse,
                                       LEAST_STEPS, MAX_TRACED_STEPS);
    // On one lane, the shell and the bulk cannot hold each other up.
    Trace *trace = trace_create(info->options.device, SKIPPED_STEPS + steps);
    enum { SWEEPS, EXCHANGE, REAL, MODES };
    const StepMode modes[MODES] = {{PARTS_BULK, SCHEDULE_SERIAL, .trace = trace},
                                   {PARTS_EXCHANGE, own, .trace = trace},
                                   {PARTS_ALL, own, .trace = trace}};
    Timeline traced[MODES] = {0};
    int count = 0;
    for (; count < MODES && permit_allows(permit); count++)
        traced[count] = trace_steps(engine, modes[count], steps);
    trace_free(trace);
    if (count == MODES) {
        results->own.together = timeline_milestones(&traced[REAL]);
        results->own.alone = timeline_milestones_alone(&traced[SWEEPS], &traced[EXCHANGE]);
        timeline_set_alone(&traced[REAL], &traced[SWEEPS], &traced[EXCHANGE]);
        note_phases(&info->comm, &traced[REAL], fuse, results);
        note_spans(&info->comm, &traced[REAL], results);
    }
    free(traced[SWEEPS].spans);
    free(traced[EXCHANGE].spans);
}
