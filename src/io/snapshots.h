// The snapshots under a run's STEM, by name alone. Nothing here is collective.
#pragma once

#include "io/staged_file.h"

typedef struct {
    int count;
    int64_t *steps; // ascending; the owner frees it
} Snapshots;

void snapshot_path(const Config *config, int64_t step, char path[FILE_PATH_BYTES]);
Snapshots snapshots_find(const Config *config);
void snapshots_append(Snapshots *snapshots, int64_t step);
