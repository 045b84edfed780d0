// A three-dimensional dataset of numbers in anyone's HDF5 file. Nothing here is collective: each
// rank opens the file and reads its own box. A failure is bad input, and its text names the file.
#pragma once

#include "config/config.h"
#include "io/field_access.h"
#include "io/h5.h"

typedef struct {
    const char *path, *name;
    hid_t file, dataset;
    int64_t size[AXES];
    int64_t tile[AXES]; // the size of the dataset's HDF5 chunks
} Volume;

// Close it whether or not this succeeds.
bool volume_open(Volume *volume, const char *path, const char *name, Error *error);
void volume_close(Volume *volume);

bool volume_has_size(const Volume *volume, const int64_t grid[AXES], Error *error);

// Where a dataset goes. store() gets each part in turn, as [z][y][x] in the run's precision.
typedef struct Loader Loader;
struct Loader {
    const Config *config;
    const FieldAccess *field;
    int variable;
    bool (*store)(const Loader *loader, Box part, const void *values, Error *error);
};

// Opens a dataset, checks that it has the grid's size, and reads this rank's box.
bool volume_load(const char *path, const char *name, Loader loader, Error *error);
