// Whether a dataset's cells are all there. Where one is not, HDF5 reads a fill value and reports
// no error. Nothing here is collective. An error's text follows the dataset's name.
#pragma once

#include "io/packing.h"

// Looks at metadata only. Adds to `packing` the marks of a virtual dataset's sources.
bool storage_check(hid_t dataset, Packing *packing, Error *error);
