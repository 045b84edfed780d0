// Datasets of which each rank holds a box: the fields, the timings and the tables.
#pragma once

#include "config/config.h"
#include "io/field_access.h"
#include "io/h5.h"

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
void arrays_add_field(Arrays *arrays, const Config *config, int variable, Box owned);
void arrays_free(Arrays *arrays);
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

// Whether all ranks can write through MPI-IO to this file, or to one with a like name beside it.
bool mpi_io_can_write(const Comm *comm, const char *path);

// Makes an empty file. Lustre takes stripes only then, so MPI-IO must do it for its hints to count.
bool mpi_io_create(const Comm *comm, const char *path, Error *error);

// Fills the datasets of the closed file at `path`. `writers` is 1, for rank 0 alone, or all ranks,
// which write collectively and may then read the file back.
bool arrays_write(const Arrays *arrays, const FieldAccess *field, const char *path, int writers,
                  bool read_back, Error *error);

static inline hid_t field_type(Precision precision) {
    return precision == PRECISION_DOUBLE ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT;
}
