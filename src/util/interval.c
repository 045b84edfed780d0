#include "util/interval.h"

#include <math.h>
#include <stdlib.h>

static int earlier_first(const void *left, const void *right) {
    const double a = ((const Interval *)left)->begin, b = ((const Interval *)right)->begin;
    return (a > b) - (a < b);
}

double intervals_cover(Interval *intervals, size_t count) {
    qsort(intervals, count, sizeof *intervals, earlier_first);
    double seconds = 0, covered_to = -INFINITY;
    for (const Interval *one = intervals; one < intervals + count; one++) {
        seconds += fmax(0, one->end - fmax(one->begin, covered_to));
        covered_to = fmax(covered_to, one->end);
    }
    return seconds;
}
