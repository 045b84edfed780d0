// Finds the files named STEM.STEP.h5, without opening them. Nothing here is collective.
#pragma once

#include "io/staged_file.h"

typedef struct {
    int count;
    int64_t *steps; // ascending; the owner frees it
} Snapshots;

Path snapshot_path(const Config *config, int64_t step);
Snapshots snapshots_find(const Config *config);
void snapshots_append(Snapshots *snapshots, int64_t step);
