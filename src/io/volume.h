// A three-dimensional dataset of numbers in anyone's HDF5 file. Nothing here is collective: each
// rank opens the file and reads its own box. A failure is bad input, and its text names the file.
#pragma once

#include "io/h5.h"
#include "physics/equation.h"

typedef struct {
    const char *path, *name;
    hid_t file, dataset;
    int64_t size[AXES];
    int64_t tile[AXES]; // what the file stores, and perhaps compresses, as one
} Volume;

// Close it whether or not this succeeds.
bool volume_open(Volume *volume, const char *path, const char *name, Error *error);
void volume_close(Volume *volume);

bool volume_has_size(const Volume *volume, const int64_t grid[AXES], Error *error);

// Gets each part of a box in turn, as [z][y][x] in the precision asked for.
typedef bool VolumeConsumer(void *context, Box part, const void *values, Error *error);

bool volume_read(const Volume *volume, Box whole, Precision precision, VolumeConsumer *consume,
                 void *context, Error *error);
