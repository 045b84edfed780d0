// Reads fields. Unless noted, a function is collective and gives every rank the same answer.
#pragma once

#include "config/options.h"
#include "io/field_access.h"

// Checks the datasets that `initial` and `speed` name, and chooses `grid`, or with `grid_per_rank`
// the process grid, to fit them. Call before the grid is split.
bool initial_file_inspect(const Comm *comm, Config *config, Error *error);
bool initial_file_load(const Config *config, const FieldAccess *field, Error *error);
bool speed_file_load(const Config *config, const FieldAccess *field, Error *error);

// On rank 0, after initial_file_inspect(). Whether either dataset comes from that file.
bool initial_file_reads(const char *path);

// Likewise. Sentences to append where a restart is of another problem, one for each dataset whose
// labels reorder it. Each begins with the full stop of the one before. Usually empty.
const char *initial_file_reordered(void);

// Reads only the files' headers, so that a bad restart is refused before the run is set up.
bool restart_inspect(const Comm *comm, const Config *config, Error *error);

// Loads the field that `restart` names and sets `step`, unless there is nothing to restart from.
// Load the files of `initial` and `speed` first: it must match their checksums.
// Rank 0 reports the damaged files that it skips on standard error.
bool restart_load(const Config *config, const FieldAccess *field, int64_t *step, Error *error);

// Not collective. The file that restart_load took; empty if none.
const char *restart_source(void);
