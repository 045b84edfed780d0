#include "base/statistics.h"

#include <math.h>
#include <stdlib.h>

// Beyond this, a measured half could as well be nearly all or nearly nothing.
static const double MOST_HIDDEN_UNCERTAINTY = 0.3;

static int ascending_nan_last(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    if (isnan(a) || isnan(b))
        return (isnan(a) != 0) - (isnan(b) != 0);
    return (a > b) - (a < b);
}

// Returns how many are numbers.
static int sort_numbers(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, ascending_nan_last);
    while (count && isnan(values[count - 1]))
        count--;
    return count;
}

double statistics_median(double *values, int count) {
    count = sort_numbers(values, count);
    return count ? values[(count - 1) / 2] : NAN;
}

Estimate statistics_estimate(double *values, int count) {
    count = sort_numbers(values, count);
    if (!count)
        return (Estimate){NAN, NAN};
    const int trimmed = count / 5;
    return (Estimate){(values[(count - 1) / 2] + values[count / 2]) / 2,
                      (values[count - 1 - trimmed] - values[trimmed]) / 2};
}

void statistics_overlap(Summary *summary, const PassNotes *notes, bool overlaps) {
    const double step = summary->seconds_per_step;
    const double compute = notes->compute.value, exchange = notes->exchange.value;
    // The passes ran before the timed loop. One of them timed the same step, and so shows how far
    // the machine's speed moved in between.
    const double step_noise = hypot(notes->step.noise, step - notes->step.value);
    summary->exposed_seconds = step - compute;
    summary->exposed_uncertainty = hypot(step_noise, notes->compute.noise);

    if (!overlaps || !summary->message_bytes) {
        summary->hidden = summary->hidden_uncertainty = NAN;
        return;
    }
    // hidden = 1 - (step - longer) / shorter, so the shorter part's noise counts only for what
    // was not hidden.
    const Estimate shorter = compute < exchange ? notes->compute : notes->exchange;
    const Estimate longer = compute < exchange ? notes->exchange : notes->compute;
    summary->hidden = (compute + exchange - step) / shorter.value;
    summary->hidden_uncertainty =
        hypot(hypot(step_noise, longer.noise), (1 - summary->hidden) * shorter.noise) /
        shorter.value;
}

bool statistics_exposed_is_clear(const Summary *summary) {
    return summary->exposed_seconds > summary->exposed_uncertainty;
}

bool statistics_hidden_is_clear(const Summary *summary) {
    return summary->hidden_uncertainty <= MOST_HIDDEN_UNCERTAINTY;
}
