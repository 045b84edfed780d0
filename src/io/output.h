// Writes results. Unless noted, a function is collective and gives every rank the same answer.
#pragma once

#include "analysis/results.h"
#include "config/config.h"
#include "io/field_access.h"

// Not collective. The checks of output_prepare() that need not write a file.
bool output_inspect(const Config *config, Error *error);

// Before the first step: refuses an output that cannot be written or must not be replaced, and
// clears temporary files that killed runs left. True with `output = none`.
bool output_prepare(const Comm *comm, const Config *config, Error *error);

// Writes the output, or the snapshot for summary.step, under a temporary name, renames it, and
// brings the XDMF file up to date. On failure every earlier file is intact. If the run has nothing
// to add to the earlier file, this only sets `output_kept`.
bool output_write(const Config *config, Results *results, const FieldAccess *field, bool snapshot,
                  Error *error);
