// What goes where in an output file, as docs/output.md lists it.
#pragma once

#include "analysis/results.h"
#include "io/arrays.h"

// Collective. Lists every dataset, with a copy of this rank's rows.
void contents_list(Arrays *arrays, const Config *config, const Results *results,
                   const SavedState *state, Box owned, bool snapshot);

// On one process: creates the file with its groups, attributes and still empty datasets.
void contents_lay_out(const char *path, const Arrays *arrays, const Config *config,
                      const Results *results, const SavedState *state, bool snapshot);
