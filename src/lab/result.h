// What an experiment found: tables and one sentence, for the terminal and for the HDF5 file.
#pragma once

#include "lab/measure.h"
#include "util/prose.h"

enum { MAX_TABLES = 3, MAX_COLUMNS = 8, MAX_ROWS = 16, AS_TEXT = -1 };

typedef struct {
    const char *name; // with its unit, the same on screen and in the file
    int decimals;     // on screen, or AS_TEXT
} Column;

typedef struct {
    char text[48]; // as printed
    double number;
} Cell;

typedef struct {
    const char *name, *title;
    int columns, rows;
    Column column[MAX_COLUMNS];
    Cell cell[MAX_ROWS][MAX_COLUMNS];
} Table;

typedef struct LabResult LabResult;

typedef struct {
    const char *name, *question;
    void (*run)(LabResult *result); // fills in all that follows `gpu`, or calls fatal()
} Experiment;

struct LabResult {
    const Experiment *experiment;
    const LabGpu *gpu;
    Phrase setup;
    Prose conclusion;
    int table_count;
    Table table[MAX_TABLES];
};

// `columns` ends with one that has no name.
Table *lab_add_table(LabResult *result, const char *name, const char *title, const Column *columns);

// Takes a `const char *` for each text column and a `double` for each other one.
void table_add_row(Table *table, ...);

void lab_print(const LabResult *result);

// Writes an HDF5 file with a group for each result. Refuses to replace anything but an earlier
// halolab file. With a count of 0 it only checks that it could, and leaves `path` as it is.
bool lab_save(const char *path, const char *gpu, const LabResult *results, int count, Error *error);
