// A three-dimensional dataset of numbers in anyone's HDF5 or netCDF-4 file. A failure is bad input,
// and its text names the file. Only volume_load() is collective.
#pragma once

#include "config/config.h"
#include "io/field_access.h"
#include "io/volume/labels.h"
#include "io/volume/storage.h"

typedef struct {
    const char *path, *name;
    Path stored_name; // HDF5's name for it, which may differ from netCDF's
    hid_t file, dataset;
    Labels labels;
    int dimension[AXES]; // the dataset's dimensions that are x, y and z
    int64_t size[AXES];
    int64_t tile[AXES]; // the size of the dataset's HDF5 chunks
} Volume;

// Close it whether or not this succeeds. haloapp's own fields are not opened as `labelled`: HDF5
// keeps labels without a checksum, and can loop for ever on damaged ones.
bool volume_open(Volume *volume, const char *path, const char *name, bool labelled, Error *error);
void volume_close(Volume *volume);

// Whether its labels put it in another order than [z, y, x].
bool volume_is_reordered(const Volume *volume);

bool volume_has_size(const Volume *volume, const int64_t grid[AXES], Error *error);

// Refuses two volumes of one size whose labels put a cell in different places.
bool volume_lies_on(const Volume *volume, const Volume *other, Error *error);

// Checks that every cell is stored, and finds what the stored numbers mean. Reads none of them.
bool volume_inspect(const Volume *volume, Packing *packing, FileVisitor *visit, Error *error);

// 4 or 8 if any HDF5 reader finds the values as they are, as [z, y, x] and as real numbers of that
// many bytes. Otherwise 0.
size_t volume_plain_bytes(const Volume *volume);

// Where a dataset goes. store() gets the parts of this rank's box in turn, as [z][y][x] in the
// run's precision.
typedef struct Loader Loader;
struct Loader {
    const Config *config;
    const FieldAccess *field;
    void (*store)(const Loader *loader, Box part, const void *values);
    int variable;
    bool positive; // refuses any other value
    bool verbatim; // haloapp wrote it: nothing is unpacked, and any value is taken
};

// Reads a dataset of the grid's size. Refuses one with a cell that is missing or not finite, and
// names the first. In load.c.
bool volume_load(const char *path, const char *name, Loader loader, Error *error);
