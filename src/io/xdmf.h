// STEM.xmf, which shows the fields to ParaView and VisIt. Nothing here is collective.
#pragma once

#include "io/staged_file.h"

Path xdmf_path(const Config *config);

// Whether haloapp wrote the file.
bool xdmf_is_ours(const char *path);

// Writes the index of `latest`, the output or snapshot at `step`, and the snapshots before it.
// Successive calls must be for one run.
bool xdmf_write(const char *path, const Config *config, const char *latest, int64_t step,
                Error *error);
