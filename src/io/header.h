// An output's root attributes: what kind of file it is, and of which problem at which step.
// Nothing here is collective.
#pragma once

#include "analysis/results.h"
#include "config/config.h"
#include "io/field_access.h"
#include "io/h5.h"
#include "util/prose.h"

enum { FORMAT_VERSION = 1, PROBLEM_BYTES = 512 };

typedef enum {
    FILE_MISSING,
    FILE_WHOLE,      // the header is intact; the values are checked only when loaded
    FILE_NO_FIELDS,  // written with `write_fields = off`
    FILE_DAMAGED,    // may once have been an output
    FILE_NEWER,      // of a later format version
    FILE_FOREIGN,    // something else
    FILE_UNREADABLE, // the system refuses to open it
} FileKind;

typedef struct {
    FileKind kind;
    char why_unusable[384]; // follows the file's name, as in "is damaged (...)"
    bool snapshot;
    int64_t first_step, step;
    double residual, tolerance; // NAN if the file has none
    uint64_t checksum;
    char problem[PROBLEM_BYTES];
    SavedState state; // unchecked until its fields are loaded; zero if the file has none
} Header;

void header_write(hid_t file, const Config *config, const Summary *summary, bool snapshot);
void header_write_state(hid_t file, const Config *config, const SavedState *state);
Header header_read(const char *path);

// config_stored_fields(), and the other u that a solve sometimes has.
static inline int fields_in_file(const Config *config, const SavedState *state) {
    return config_stored_fields(config) + saved_extra_fields(state);
}

static inline bool header_is_output(const Header *header) {
    return header->kind == FILE_WHOLE || header->kind == FILE_NO_FIELDS;
}

// The `output` of the run that wrote the file. Empty if it cannot be read.
Path header_output(const char *path);

// How the file's problem differs from the config's. Empty if they are the same.
Prose header_differences(const Header *header, const Config *config);

// The file of `initial` or `speed` is identified by its checksum, not its path. Before this call,
// any file matches.
void header_set_checksum(Key key, uint64_t checksum);
