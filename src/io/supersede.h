// Whether a new output supersedes an earlier file: the same problem, at the same or a later step,
// with all that it held.
#pragma once

#include "io/header.h"

static inline bool may_overwrite(const Config *config, const Header *header) {
    return config->overwrite && (header_is_output(header) || header->kind == FILE_NEWER);
}

typedef struct {
    const Comm *comm;
    int readers; // the lowest ranks, which can see the files
    const Config *config;
    const Summary *summary;
    const char *earlier, *later; // the paths; `later` is whole and closed
} Succession;

// Collective. On rank 0: empty if it does or may be overwritten, or else why not, in words that
// follow the earlier file's name.
Prose why_not_superseded(const Succession *files);
