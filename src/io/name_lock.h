// Makes jobs that share an output name take turns to look at it and replace it. Not collective.
#pragma once

#include "io/staged_file.h"

typedef struct {
    int descriptor; // negative if no lock file could be made
    char file[FILE_PATH_BYTES + LOCK_NAME_BYTES];
} NameLock;

// Waits for the name. Never fails: a result must be written even where nothing can be locked.
NameLock name_lock(const char *path);
void name_unlock(const NameLock *lock);
