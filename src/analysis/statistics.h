// Summaries of repeated timings that one stray repeat cannot move. Each sorts its argument.
#pragma once

#include "analysis/results.h"

// The lower of two middle values, so that with two ranks the slower is compared with the faster.
// NANs are left out; NAN if nothing remains.
double statistics_median(double *values, int count);

// The median, and half the spread of the middle values: for 3 to 9 repeats, about the range within
// which another set of repeats would put the median.
Estimate statistics_estimate(double *values, int count);

// Sets exposed_seconds, hidden and their uncertainties from the parts, serial_seconds and
// seconds_per_step. If a figure is impossible, its uncertainty is large enough to include a
// possible value.
void statistics_overlap(Summary *summary, const PartTimes *parts, bool overlaps);

// An exchange cannot cost far more than it takes alone. If it seems to, the machine changed between
// the timings, and statistics_call_noise() widens the uncertainties so that neither figure is
// quoted.
bool statistics_contradict(const Summary *summary);
void statistics_call_noise(Summary *summary);

// Leaves only its uncertainty where the scatter of the exchange or of the step exceeds what there
// is to hide.
void statistics_drop_hidden_in_noise(Summary *summary, const PartTimes *parts);

// Whether the noise is small enough for a figure to be quoted.
bool statistics_exposed_is_clear(const Summary *summary);
bool statistics_hidden_is_clear(const Summary *summary);
