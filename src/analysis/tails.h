// The distribution of step times, in bounded memory however long the run.
#pragma once

#include "analysis/results.h"

// From a nanosecond to nine hours, each bin about 1% wider than the last.
enum { TAIL_BINS_PER_OCTAVE = 64, TAIL_BINS = 45 * TAIL_BINS_PER_OCTAVE };

typedef struct {
    int64_t steps[TAIL_BINS];
    double longest;
} Tails;

// Counts that many steps, each at their mean time.
void tails_add(Tails *tails, double seconds, int64_t steps);

// The time that this share of the steps stays within. NAN without steps.
double tails_quantile(const Tails *tails, double share);

// Collective. Sets step_p50_seconds, step_p99_seconds and step_max_seconds from all ranks' steps.
void tails_summarise(const Tails *own, const Comm *comm, Summary *summary);
