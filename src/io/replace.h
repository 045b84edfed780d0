// A file is replaced only by one that supersedes it. Anything else is kept as NAME.keptN.
// Nothing here is collective.
#pragma once

#include "analysis/results.h"
#include "config/config.h"
#include "io/staged_file.h"

// Before the first step: refuses names that belong to an input, another program or another output.
bool replace_check(const Config *config, Error *error);

// The same for a text file, such as a tuned config.
bool replace_check_text(const Config *config, const char *path, Error *error);

// True, with a note on standard error, if the run made no step and adds nothing to that file.
bool replace_is_needless(const Summary *summary, const char *path);

// Gives a flushed file its name. `why_keep` says why it does not supersede the file that was `seen`
// there, and is empty if it does. Hold the name's lock from that look until this returns.
bool replace_file(const StagedFile *file, FileStamp seen, const char *why_keep, Error *error);
