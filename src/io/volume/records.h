// The length of a netCDF-4 file's unlimited dimension, which no single dataset records.
#pragma once

#include "io/h5.h"

// That of the longest variable along the same dimension. 0 if the axis is not unlimited, or has no
// dimension scale that can be read. Not collective.
hsize_t records_along(hid_t dataset, int axis);
