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
    Array array[MAX_VARIABLES + 16];
} Arrays;

// Collective. Each rank's rows follow the lower ranks'. A table has one dimension and one column.
// Takes over `type`, and returns zeroed memory for this rank's rows.
void *arrays_add_rows(Arrays *arrays, const char *path, hid_t type, int dimensions, int64_t rows,
                      int64_t columns);
void arrays_add_field(Arrays *arrays, int variable, Precision precision, const int64_t grid[AXES],
                      Box owned);
void arrays_free(Arrays *arrays);
double arrays_bytes(const Arrays *arrays);

// Collective. Fills the datasets of the closed file at `path`, by MPI-IO or else through rank 0.
bool arrays_write(const Arrays *arrays, const FieldAccess *field, const char *path, Error *error);

static inline hid_t field_type(Precision precision) {
    return precision == PRECISION_DOUBLE ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT;
}

#define FIELD_PATH "/fields/u%d"
