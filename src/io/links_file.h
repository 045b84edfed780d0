// The output of `haloapp --links`, as docs/links.md describes it. Both functions are collective.
#pragma once

#include "analysis/pairs.h"
#include "config/config.h"

// Before any timing: refuses a name that cannot be written, or that another kind of file has.
bool links_file_prepare(const Comm *comm, const Config *config, Error *error);

bool links_file_write(const Config *config, const Pairs *pairs, const PairsSummary *summary,
                      Error *error);
