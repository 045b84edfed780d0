// Whether a dataset's cells are all there. Where one is not, HDF5 reads a fill value and reports
// no error. Nothing here is collective. An error's text follows the dataset's name.
#pragma once

#include "io/volume/packing.h"

// Told of each HDF5 file that holds some of the cells.
typedef void FileVisitor(const char *path);

// Looks at metadata only. Adds to `packing` the marks of a virtual dataset's sources. `visit` may
// be NULL.
bool storage_check(hid_t dataset, Packing *packing, FileVisitor *visit, Error *error);
