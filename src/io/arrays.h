// Datasets of which each rank holds a box: the fields, the timings and the tables.
#pragma once

#include "config/config.h"
#include "io/field_access.h"
#include "io/h5.h"
#include "io/staged_file.h"

typedef struct {
    char path[48];
    hid_t type;
    int dimensions;
    int64_t size[AXES]; // 1 on the axes that it lacks
    Box own;            // this rank's part
    void *values;       // that part, or NULL for a field
    int variable;       // of a field
} Array;

typedef struct {
    const Comm *comm;
    int count;
    Array array[2 * MAX_VARIABLES + 24];
} Arrays;

// Collective. Each rank's rows follow the lower ranks'. A table has one dimension and one column.
// Takes over `type`, and returns zeroed memory for this rank's rows.
void *arrays_add_rows(Arrays *arrays, const char *path, hid_t type, int dimensions, int64_t rows,
                      int64_t columns);
void arrays_add_table(Arrays *arrays, const char *path, const H5Column *columns, const void *rows,
                      int64_t count, size_t stride);
void arrays_add_field(Arrays *arrays, const Config *config, int variable, Box owned);
void arrays_free(Arrays *arrays);
void arrays_create_datasets(const Arrays *arrays, hid_t file); // on one process; they stay empty
double arrays_bytes(const Arrays *arrays);

size_t array_value_bytes(const Array *array);

static inline int64_t array_cells(const Array *array) {
    return box_cells(box_of_size(array->size));
}

// Picks the cells of `part`, as [z][y][x], from memory that holds `whole` with its axes in `order`,
// the fastest first. The caller frees the type.
MPI_Datatype part_type(Box whole, const int order[AXES], Box part, size_t value_bytes);
static const int X_FASTEST[AXES] = {AXIS_X, AXIS_Y, AXIS_Z};

// The rest is collective, and in arrays_write.c.

// What a file needs beside its datasets.
enum { METADATA_BYTES = 1 << 16 };

typedef struct {
    StagedFile *staged; // on rank 0, which frees it
    StagedFile names;   // a copy, on every rank
    int writers;        // 1, for rank 0 alone, or all ranks, which write collectively
} SharedFile;

// Makes the empty temporary file for these arrays, and decides how it will be written.
bool shared_file_create(SharedFile *file, const Arrays *arrays, const char *path, Error *error);

// Fills the datasets of that file, once it is laid out and closed. Many writers may read it back.
bool arrays_write(const Arrays *arrays, const FieldAccess *field, const SharedFile *file,
                  bool read_back, Error *error);

static inline hid_t field_type(Precision precision) {
    return precision == PRECISION_DOUBLE ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT;
}
