#include "analysis/statistics.h"

#include <math.h>
#include <stdlib.h>

// With more noise than this, a `hidden` of 0.5 could really be near 0 or near 1.
static const double MOST_HIDDEN_UNCERTAINTY = 0.3;

// Running two lanes together may cost this much beyond the exchange itself.
static const double SCHEDULING_SECONDS = 20e-6, NOTICEABLE_SHARE = 0.1;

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

Estimate statistics_estimate(double *values, int count) {
    count = sort_numbers(values, count);
    if (!count)
        return (Estimate){NAN, NAN};
    const int trimmed = count / 5;
    return (Estimate){(values[(count - 1) / 2] + values[count / 2]) / 2,
                      (values[count - 1 - trimmed] - values[trimmed]) / 2};
}

double statistics_median(double *values, int count) {
    count = sort_numbers(values, count);
    return count ? values[(count - 1) / 2] : NAN;
}

// A part cannot take longer than the whole step. If it seems to, the excess is an error.
static double error_of(Estimate part, double step) {
    return fmax(part.noise, part.value - step);
}

void statistics_overlap(Summary *summary, const PartTimes *parts, bool overlaps) {
    const double step = summary->seconds_per_step;
    const Estimate rest = all_but_exchange(parts->compute, parts->reducing);
    const Estimate compute = {rest.value, error_of(rest, step)};
    // The parts should add up to the serial step. If they do not, the error is put down to the
    // exchange, since its speed depends on what the caches hold and on what else the host is doing.
    const double misfit = fabs(compute.value + parts->exchange.value - summary->serial_seconds);
    const Estimate exchange = {parts->exchange.value,
                               fmax(error_of(parts->exchange, step), misfit)};
    // The parts were timed before the timed loop, and so was the whole step. That shows how far
    // the machine's speed moved in between.
    const double step_noise = hypot(parts->step.noise, step - parts->step.value);
    summary->exposed_seconds = step - parts->compute.value;
    summary->exposed_uncertainty = hypot(step_noise, error_of(parts->compute, step));

    if (!overlaps || !summary->message_bytes) {
        summary->hidden = summary->hidden_uncertainty = NAN;
        return;
    }
    // hidden = 1 - (step - longer) / shorter, so the shorter part's noise counts only for what
    // was not hidden.
    const Estimate shorter = compute.value < exchange.value ? compute : exchange;
    const Estimate longer = compute.value < exchange.value ? exchange : compute;
    const double hideable = hideable_seconds(compute.value, exchange.value, parts->cover);
    summary->hidden = (compute.value + exchange.value - step) / hideable;
    summary->hidden_uncertainty =
        hypot(hypot(step_noise, longer.noise),
              (hideable < shorter.value ? 1 : 1 - summary->hidden) * shorter.noise) /
        hideable;
}

bool statistics_contradict(const Summary *summary) {
    const double possible =
        2 * (summary->exchange_seconds + fmax(0, summary->reduction_seconds)) + SCHEDULING_SECONDS;
    return summary->exposed_seconds > possible &&
           summary->exposed_seconds > NOTICEABLE_SHARE * summary->seconds_per_step;
}

void statistics_call_noise(Summary *summary) {
    summary->exposed_uncertainty = fmax(summary->exposed_uncertainty, summary->exposed_seconds);
    if (!isnan(summary->hidden))
        summary->hidden_uncertainty = fmax(summary->hidden_uncertainty, 1 - summary->hidden);
}

void statistics_drop_hidden_in_noise(Summary *summary, const PartTimes *parts) {
    const double hideable =
        hideable_seconds(all_but_exchange(parts->compute, parts->reducing).value,
                         parts->exchange.value, parts->cover);
    if (!isnan(summary->hidden) && parts->exchange.noise > hideable)
        summary->hidden_uncertainty =
            fmax(summary->hidden_uncertainty, parts->exchange.noise / hideable);
    if (summary->hidden_uncertainty > 1) // which includes the step's
        summary->hidden = NAN;
}

bool statistics_exposed_is_clear(const Summary *summary) {
    return summary->exposed_seconds > summary->exposed_uncertainty;
}

bool statistics_hidden_is_clear(const Summary *summary) {
    return summary->hidden_uncertainty <= MOST_HIDDEN_UNCERTAINTY;
}
