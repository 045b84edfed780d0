#include "report/progress.h"

#include "util/clock.h"
#include "util/text.h"

#include <math.h>
#include <stdio.h>

// Lines come further and further apart, so that a day's run logs a few hundred.
static const double SHORTEST_GAP = 2, LONGEST_GAP = 300, GAP_SHARE = 0.25;

static Phrase duration(double seconds) {
    const long long whole = llround(seconds);
    return text_format("%lld:%02lld:%02lld", whole / 3600, whole / 60 % 60, whole % 60);
}

Progress progress_create(const char *name, int64_t first_step, int64_t last_step, bool silent) {
    const double now = clock_now();
    return (Progress){name, silent, first_step, last_step, now, now + SHORTEST_GAP};
}

void progress_update(Progress *progress, int64_t step) {
    if (progress->silent || step <= progress->first_step || step >= progress->last_step)
        return;
    const double now = clock_now(), elapsed = now - progress->started_at;
    if (now < progress->next_at)
        return;
    const double per_step = elapsed / (double)(step - progress->first_step);
    fprintf(stderr, "haloapp: %s %lld of %lld (%.0f%%), elapsed %s, ETA %s\n", progress->name,
            (long long)step, (long long)progress->last_step,
            floor(100 * (double)step / (double)progress->last_step), duration(elapsed).text,
            duration(per_step * (double)(progress->last_step - step)).text);
    progress->next_at = now + fmax(SHORTEST_GAP, fmin(GAP_SHARE * elapsed, LONGEST_GAP));
}
