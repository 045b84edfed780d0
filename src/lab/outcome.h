// What an experiment found: tables and one sentence, for the terminal and for the HDF5 file.
#pragma once

#include "io/table_file.h"
#include "util/prose.h"

#include <stdio.h>

enum { MAX_TABLES = 3, MAX_COLUMNS = 8, MAX_ROWS = 16, AS_TEXT = -1 };

typedef struct {
    const char *name; // with its unit, the same on screen and in the file
    int decimals;     // on screen, or AS_TEXT
} Column;

typedef union {
    const char *text; // must outlive the table
    double number;
} Cell;

typedef struct {
    const char *name, *title;
    int columns, rows;
    Column column[MAX_COLUMNS];
    Cell cell[MAX_ROWS][MAX_COLUMNS];
} Table;

typedef struct {
    char setup[256];
    Prose sentence;
    int table_count;
    Table table[MAX_TABLES];
} Outcome;

// `columns` ends with one that has no name.
Table *outcome_add_table(Outcome *outcome, const char *name, const char *title,
                         const Column *columns);

// Takes a `const char *` for each text column and a `double` for each other one.
void table_add_row(Table *table, ...);

void outcome_print(const Outcome *outcome, FILE *out);
void outcome_save(const Outcome *outcome, TableFile *file); // into its latest group
