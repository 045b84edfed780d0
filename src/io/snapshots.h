// Names and finds the files STEM.STEP.h5. Nothing here is collective.
#pragma once

#include "io/staged_file.h"

typedef struct {
    int64_t step;
    bool former_name; // from when STEM lost any extension, and not only .h5
} Snapshot;

typedef struct {
    int count;
    Snapshot *files; // by ascending step; the owner frees it
} Snapshots;

Path snapshot_path(const Config *config, Snapshot snapshot);

// Whether the file has the name that `output` gives its snapshot at `step`, in any folder.
bool snapshot_is_of(const char *path, int64_t step, const char *output);

Snapshots snapshots_find(const Config *config);
