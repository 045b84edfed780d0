// The phase table, with one traced step drawn beside it.
#include "analysis/statistics.h"
#include "analysis/timeline.h"
#include "report/report.h"
#include "report/wrap.h"

#include <math.h>
#include <string.h>

enum { COLUMNS = 42 };

static const char BUSY = '#', HELD = '.', IN_FLIGHT = '-';

// A kernel that takes less than twice its time alone may only be sharing the device.
static const double LEAST_HELD_SHARE = 0.5;

static double length_of(const Timeline *timeline, int step) {
    const Interval extent = timeline_extent(timeline, step);
    return extent.end - extent.begin;
}

static int median_step(const Timeline *timeline) {
    double lengths[MAX_TRACED_STEPS];
    for (int step = 0; step < timeline->steps; step++)
        lengths[step] = length_of(timeline, step);
    const double median = statistics_median(lengths, timeline->steps);
    for (int step = 1; step < timeline->steps; step++)
        if (length_of(timeline, step) == median)
            return step;
    return 0;
}

static double columns_to(double time, Interval extent) {
    return COLUMNS * (time - extent.begin) / (extent.end - extent.begin);
}

// Even the shortest span gets a column.
static void paint(char *bar, Interval extent, double begin, double end, char mark) {
    const int first = (int)fmin(fmax(0, floor(columns_to(begin, extent))), COLUMNS - 1);
    const int past = (int)fmin(fmax(first + 1, round(columns_to(end, extent))), COLUMNS);
    for (int column = first; column < past; column++)
        if (bar[column] != BUSY)
            bar[column] = mark;
}

static Phrase bar_of(const Timeline *timeline, int step, Phase phase) {
    const Interval extent = timeline_extent(timeline, step);
    Phrase bar = {{0}};
    memset(bar.text, ' ', COLUMNS);
    for (const Span *span = timeline->spans; span < timeline->spans + timeline->count; span++) {
        if (span->step != step || span->phase != phase)
            continue;
        const bool held = span->alone < (1 - LEAST_HELD_SHARE) * (span->end - span->begin);
        const double start = held ? span->end - span->alone : span->begin;
        if (held)
            paint(bar.text, extent, span->begin, start, HELD);
        paint(bar.text, extent, start, span->end,
              phase == PHASE_MESSAGE_WAIT || phase == PHASE_REDUCTION ? IN_FLIGHT : BUSY);
    }
    return bar;
}

void report_phases(const Config *config, const Results *results) {
    if (!results->span_count)
        return;
    const Timeline timeline = {results->spans[results->span_count - 1].step + 1,
                               results->span_count, results->spans};
    const int step = median_step(&timeline);
    printf("\n%-13s%9s%9s%9s%9s   rank 0, one traced %s of %s\n", "Phase", "min", "mean", "max",
           "on rank", config->fuse > 1 ? "exchange" : "step",
           prose_seconds(length_of(&timeline, step)).text);
    for (Phase phase = 0; phase < PHASES; phase++) {
        const PhaseSpread *spread = &results->phases[phase];
        if (spread->slowest_rank < 0)
            continue;
        printf("%-13s%9s%9s%9s%9d  |%s|\n", PHASE_NAMES[phase], prose_seconds(spread->min).text,
               prose_seconds(spread->mean).text, prose_seconds(spread->max).text,
               spread->slowest_rank, bar_of(&timeline, step, phase).text);
    }
    printf("%-52s%c running   %c held up   %c waiting\n", "(times per step, over the ranks)", BUSY,
           HELD, IN_FLIGHT);
}
