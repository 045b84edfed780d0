#include "analysis/timeline.h"

#include "analysis/statistics.h"

#include <math.h>
#include <stdlib.h>

// The spans of one exchange and phase. PHASES stands for every phase.
#define FOR_EACH_SPAN(span, timeline, in_step, of_phase)                                           \
    for (Span * (span) = (timeline)->spans; (span) < (timeline)->spans + (timeline)->count;        \
         (span)++)                                                                                 \
        if ((span)->step == (in_step) && ((of_phase) == PHASES || (span)->phase == (of_phase)))

void timeline_keep(Timeline *timeline, int first, int steps) {
    int kept = 0;
    for (int i = 0; i < timeline->count; i++) {
        Span span = timeline->spans[i];
        span.step -= first;
        if (span.step >= 0 && span.step < steps)
            timeline->spans[kept++] = span;
    }
    timeline->count = kept;
    timeline->steps = steps;
}

static Interval extent_of(const Timeline *timeline, int step, Phase phase) {
    Interval extent = {NAN, NAN};
    FOR_EACH_SPAN(span, timeline, step, phase) {
        extent = (Interval){fmin(extent.begin, span->begin), fmax(extent.end, span->end)};
    }
    return extent;
}

Interval timeline_extent(const Timeline *timeline, int step) {
    return extent_of(timeline, step, PHASES);
}

double timeline_phase_seconds(const Timeline *timeline, int step, Phase phase) {
    Interval *open = allocate((size_t)timeline->count, sizeof *open);
    size_t count = 0;
    FOR_EACH_SPAN(span, timeline, step, phase) {
        open[count++] = (Interval){span->begin, span->end};
    }
    const double seconds = intervals_cover(open, count);
    free(open);
    return seconds;
}

static int span_count(const Timeline *timeline, int step, Phase phase) {
    int count = 0;
    FOR_EACH_SPAN(span, timeline, step, phase) {
        count++;
    }
    return count;
}

// Only a pack that lands has a wait queued before it.
static double wait_before_pack(const Timeline *timeline, int step) {
    FOR_EACH_SPAN(span, timeline, step, PHASES) {
        if (span->phase == PHASE_MESSAGE_WAIT)
            return span->end - span->begin;
        if (span->phase == PHASE_BOUNDARY)
            break;
    }
    return NAN;
}

Milestones timeline_milestones(const Timeline *timeline) {
    double packed[MAX_TRACED_STEPS], arrived[MAX_TRACED_STEPS], made_way[MAX_TRACED_STEPS];
    double bulk_begin[MAX_TRACED_STEPS], bulk_end[MAX_TRACED_STEPS];
    const int steps = timeline->steps;
    for (int step = 0; step < steps; step++) {
        const Interval boundary = extent_of(timeline, step, PHASE_BOUNDARY);
        const Interval bulk = extent_of(timeline, step, PHASE_BULK);
        const double start = timeline_extent(timeline, step).begin;
        made_way[step] = wait_before_pack(timeline, step);
        packed[step] = boundary.end - start;
        arrived[step] = extent_of(timeline, step, PHASE_MESSAGE_WAIT).end - start;
        bulk_begin[step] = bulk.begin - start;
        bulk_end[step] = bulk.end - start;
    }
    return (Milestones){.packed = statistics_median(packed, steps),
                        .arrived = statistics_median(arrived, steps),
                        .bulk_begin = statistics_median(bulk_begin, steps),
                        .bulk_end = statistics_median(bulk_end, steps),
                        .operations = span_count(timeline, 0, PHASES) -
                                      span_count(timeline, 0, PHASE_MESSAGE_WAIT) -
                                      span_count(timeline, 0, PHASE_REDUCTION),
                        .made_way = statistics_median(made_way, steps)};
}

Milestones timeline_milestones_alone(const Timeline *sweeps, const Timeline *exchange) {
    const Milestones swept = timeline_milestones(sweeps), sent = timeline_milestones(exchange);
    const double shell = isnan(swept.packed) ? 0 : swept.packed; // not with edge stores
    return (Milestones){.packed = shell + sent.packed,
                        .arrived = shell + sent.arrived,
                        .bulk_begin = 0,
                        .bulk_end = swept.bulk_end - swept.bulk_begin,
                        .operations = swept.operations + sent.operations,
                        .made_way = sent.made_way};
}

// The median length of an exchange's n-th span of a phase.
static double usual_seconds(const Timeline *timeline, Phase phase, int ordinal) {
    double seconds[MAX_TRACED_STEPS];
    int found = 0;
    for (int step = 0; step < timeline->steps; step++) {
        int seen = 0;
        FOR_EACH_SPAN(span, timeline, step, phase) {
            if (seen++ == ordinal)
                seconds[found++] = span->end - span->begin;
        }
    }
    return statistics_median(seconds, found);
}

static void set_alone(Timeline *real, int step, Phase phase, const Timeline *sweeps,
                      const Timeline *exchange) {
    const int swept = span_count(sweeps, 0, phase);
    int ordinal = 0;
    FOR_EACH_SPAN(span, real, step, phase) {
        const double alone = ordinal < swept ? usual_seconds(sweeps, phase, ordinal)
                                             : usual_seconds(exchange, phase, ordinal - swept);
        span->alone = isnan(alone) ? NAN : fmin(alone, span->end - span->begin);
        ordinal++;
    }
}

void timeline_set_alone(Timeline *real, const Timeline *sweeps, const Timeline *exchange) {
    const Phase kernels[] = {PHASE_BOUNDARY, PHASE_UNPACK, PHASE_BULK, PHASE_VECTORS};
    for (int step = 0; step < real->steps; step++)
        for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++)
            set_alone(real, step, kernels[i], sweeps, exchange);
}
