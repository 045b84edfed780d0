// Reads fields. Unless it says, a function is collective and gives every rank the same answer.
#pragma once

#include "config/options.h"
#include "io/field_access.h"

// With `initial = FILE:/DATASET`: checks the dataset, and chooses `grid`, or with `grid_per_rank`
// the process grid, to fit it. Call before the grid is split.
bool initial_file_inspect(const Comm *comm, const Config *config, Choices *choices, Error *error);
bool initial_file_load(const Config *config, const FieldAccess *field, Error *error);

typedef struct {
    bool loaded; // false: `restart = none`, or `auto` with no file to take
    int64_t step;
    const char *path;
} RestartPoint;

// Refuses at once, from the files' headers alone, what restart_load would refuse late.
bool restart_inspect(const Comm *comm, const Config *config, Error *error);

// Loads the field that `restart` names. Rank 0 tells standard error of damaged files it passes.
bool restart_load(const Config *config, const FieldAccess *field, RestartPoint *point,
                  Error *error);

// Not collective. The file that restart_load took; empty if none.
const char *restart_source(void);
