// The datasets /x, /y and /z: HDF5 dimension scales, from which netCDF and xarray name the fields'
// axes. They hold the cells' centres.
#pragma once

#include "io/arrays.h"

// Collective.
void axes_list(Arrays *arrays, const int64_t grid[AXES]);

// On one process, once the datasets exist.
void axes_attach(hid_t file, int variables);

// False if the file has coordinates other than those that haloapp writes.
bool axes_are_intact(hid_t file, const int64_t grid[AXES]);
