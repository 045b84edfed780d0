// The rule for when a run may replace a file. Nothing here is collective.
//
// A run replaces only what haloapp wrote, and never another output's snapshot. It never replaces
// its restart source with less, nor an earlier result when it made no step.
#pragma once

#include "analysis/results.h"
#include "config/config.h"
#include "io/staged_file.h"

// Before the first step: refuses a run that would have to break the rule.
bool replace_check(const Config *config, Error *error);

// Before a text file is written, such as a tuned config: it never replaces an HDF5 file.
bool replace_check_text(const Config *config, const char *path, Error *error);

// Before a write: false, with a note on standard error, if the file at `path` is to stay instead.
bool replace_is_allowed(const Config *config, const Summary *summary, const char *path);

// Just before the renames: moves aside whatever is in the way and must not be lost. `index` may be
// NULL.
bool replace_make_way(const Summary *summary, const StagedFile *output, const StagedFile *index,
                      Error *error);
