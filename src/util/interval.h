#pragma once

#include <stddef.h>

typedef struct {
    double begin, end; // in seconds
} Interval;

// For how long at least one of them is open. Sorts them.
double intervals_cover(Interval *intervals, size_t count);
