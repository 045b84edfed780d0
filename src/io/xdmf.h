// STEM.xmf, which shows the fields to ParaView and VisIt. Nothing here is collective.
#pragma once

#include "io/staged_file.h"

Path xdmf_path(const Config *config);

bool xdmf_is_ours(const char *path); // even if it was edited since
bool xdmf_is_superseded(const Config *config, const char *path);

// Adds the file about to be written to the series; successive calls must be for one run. Returns
// whether the index is due: always for the output, and for a snapshot unless they come very fast.
bool xdmf_add(const Config *config, int64_t step, bool snapshot);

// Writes the index of `latest`, the output or snapshot at `step`, and the snapshots before it.
bool xdmf_write(const char *path, const Config *config, const char *latest, int64_t step,
                Error *error);
