// Tells standard error how far a long run has come, in whole lines that suit a log file.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *name; // of a step
    bool silent;
    int64_t first_step, last_step;
    double started_at, next_at;
} Progress;

Progress progress_create(const char *name, int64_t first_step, int64_t last_step, bool silent);
void progress_update(Progress *progress, int64_t step);
