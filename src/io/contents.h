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

// Two of those groups, which the output of --links has too.
void contents_put_config(hid_t file, const Config *config);
void contents_put_machine(hid_t file);

// In axes.c: the datasets /x, /y and /z. They are HDF5 dimension scales, from which netCDF and
// xarray name the fields' axes, and hold the cells' centres.
void axes_list(Arrays *arrays, const int64_t grid[AXES]); // collective
void axes_attach(hid_t file, int variables);              // on one process, once the datasets exist

// False if the file has coordinates other than those that haloapp writes.
bool axes_are_intact(hid_t file, const int64_t grid[AXES]);
