// A small HDF5 file of named tables, written by one process without MPI: halolab's results.
// The root has the attributes `format` = halolab and `format_version` = 1.
#pragma once

#include "util/error.h"

typedef struct TableFile TableFile;

// Exactly one of the two arrays is set, with a value for each row.
typedef struct {
    const char *name;
    const char *const *texts; // stored as fixed-length UTF-8
    const double *numbers;    // stored as float64
} TableColumn;

// Starts the file under a temporary name. NULL if `path` cannot be written, or holds anything but
// an earlier halolab file. From here on, a failed HDF5 call ends the program through fatal().
TableFile *table_file_create(const char *path, Error *error);

// Starts a group under the root. Texts and tables go to the latest group, or before any, the root.
void table_file_group(TableFile *file, const char *name);
void table_file_text(TableFile *file, const char *name, const char *text); // an attribute

// A one-dimensional compound dataset.
void table_file_table(TableFile *file, const char *name, const TableColumn *columns,
                      int column_count, int rows);

// Both free `file`. Only a successful finish replaces what `path` held.
bool table_file_finish(TableFile *file, Error *error);
void table_file_discard(TableFile *file);
