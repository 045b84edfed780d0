// A file that gets its final name only once it is whole and on disk. Nothing here is collective.
//
// Until then it is haloapp-HOST_XXXXXX.tmp in the same folder, and its writer holds a lock on
// haloapp-HOST_XXXXXX.lock. A lock that nobody holds marks what a killed run left behind.
#pragma once

#include "config/config.h"

enum { FILE_PATH_BYTES = sizeof(Path), LOCK_NAME_BYTES = 48 };

typedef struct StagedFile StagedFile;
struct StagedFile {
    char path[FILE_PATH_BYTES]; // the final name, with links followed
    char temporary[FILE_PATH_BYTES + LOCK_NAME_BYTES], lock[FILE_PATH_BYTES + LOCK_NAME_BYTES];
    int lock_descriptor;
    StagedFile *next;
};

// NULL, with bad input as the status unless the disk is full, if `path` cannot be written.
// A symbolic link at `path` stays, and its target is replaced.
StagedFile *staged_file_create(const char *path, Error *error);

// The two halves of staged_file_create(), for a caller that may make the temporary file itself.
// They accept a write-protected `path`, which replace_file() keeps.
StagedFile *staged_file_name(const char *path, Error *error);
bool staged_file_touch(const StagedFile *file, Error *error);

// Whether this many bytes would fit now.
bool staged_file_has_room(const StagedFile *file, double bytes, Error *error);

// Claims disk space for the whole length that the temporary file has, if the file system can.
bool staged_file_reserve(const StagedFile *file, Error *error);

// Removes what killed runs left in this file's folder.
void staged_file_clear_stale(const StagedFile *file);

// The last two steps. The second replaces whatever has the final name.
bool staged_file_flush(const StagedFile *file, Error *error);
bool staged_file_rename(const StagedFile *file, Error *error);

// Removes the temporary file, if it is still there. Accepts NULL.
void staged_file_free(StagedFile *file);
void staged_file_discard_all(void); // just before the process dies

// Makes jobs that share an output name take turns to look at it and replace it.
typedef struct {
    int descriptor; // negative if no lock file could be made
    char file[FILE_PATH_BYTES + LOCK_NAME_BYTES];
} NameLock;

// Waits for the name. Never fails: a result must be written even where nothing can be locked.
NameLock name_lock(const char *path);
void name_unlock(const NameLock *lock);

// Goes by permissions alone, and creates nothing.
bool path_seems_writable(const char *path, Error *error);

// Waits until this host's writes to a file are on disk. Sets errno on failure.
bool path_flush(const char *path);

const char *path_name(const char *path); // without its folder
Path path_folder(const char *path);
Path path_target(const char *path); // where its symbolic links lead, even if nothing is there

// Changes whenever the file is written or replaced. 0 if there is none.
typedef uint64_t FileStamp;
FileStamp path_stamp(const char *path);
