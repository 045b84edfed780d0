// A folder for made-up /proc and /sys trees. cmocka passes its path as the test's state.
#pragma once

#include "config_support.h"

#include <ftw.h>
#include <sys/stat.h>

static inline int make_root(void **state) {
    *state = strdup("/tmp/haloapp-root-XXXXXX");
    return mkdtemp(*state) ? 0 : -1;
}

static inline int remove_entry(const char *path, const struct stat *about, int kind,
                               struct FTW *walk) {
    (void)about, (void)kind, (void)walk;
    return remove(path);
}

static inline int remove_root(void **state) {
    const int result = nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

static inline void put(const char *root, const char *name, const char *text) {
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = strchr(path + strlen(root), '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}
