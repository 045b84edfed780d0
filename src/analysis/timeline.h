// What one rank's trace says.
#pragma once

#include "analysis/results.h"

// The spans of `steps` traced exchanges, numbered from 0, in order of submission.
typedef struct {
    int steps, count;
    Span *spans;
} Timeline;

enum { MAX_TRACED_STEPS = 8 };

// Keeps `steps` exchanges from `first` on, and numbers them from 0.
void timeline_keep(Timeline *timeline, int first, int steps);

// From the first begin to the last end in one exchange; NAN if it has no span.
Interval timeline_extent(const Timeline *timeline, int step);

// For how long any span of the phase is open in that exchange.
double timeline_phase_seconds(const Timeline *timeline, int step, Phase phase);

// The medians over the exchanges.
Milestones timeline_milestones(const Timeline *timeline);

// What the milestones would be if the sweeps and the exchange did not get in each other's way,
// from a trace of each.
Milestones timeline_milestones_alone(const Timeline *sweeps, const Timeline *exchange);

// Sets `alone` for each kernel of the real step. A phase's kernels there are those of `sweeps`,
// then those of `exchange`.
void timeline_set_alone(Timeline *real, const Timeline *sweeps, const Timeline *exchange);
