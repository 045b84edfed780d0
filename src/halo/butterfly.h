// Adds up a few bytes from every rank without the host. The ranks are a grid whose edges are the
// factors of their number. In each round, those of one row tell each other what they have so far.
#pragma once

#include "device/device.h"

enum { MOST_IN_A_ROW = DIRECTION_SELF + 1 };

// The device's work before, between or after the rounds: it adds up `from`, and stores the result
// in each of `to`. The first has no `from`, and the last no `to`.
typedef struct {
    int from_count, to_count;
    const void *from[MOST_IN_A_ROW];
    void *to[MOST_IN_A_ROW];
} Combination;

typedef void Combine(void *context, Lane lane, const Combination *combination);
