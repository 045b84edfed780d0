#include "io/snapshots.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

void snapshot_path(const Config *config, int64_t step, char path[FILE_PATH_BYTES]) {
    char stem[PATH_BYTES];
    config_stem(config, stem);
    snprintf(path, FILE_PATH_BYTES, "%s.%09lld.h5", stem, (long long)step);
}

void snapshots_append(Snapshots *snapshots, int64_t step) {
    int64_t *steps = realloc(snapshots->steps, ((size_t)snapshots->count + 1) * sizeof *steps);
    if (!steps)
        fatal("realloc failed");
    steps[snapshots->count++] = step;
    snapshots->steps = steps;
}

static int compare_steps(const void *a, const void *b) {
    const int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

Snapshots snapshots_find(const Config *config) {
    char stem[PATH_BYTES], path[FILE_PATH_BYTES];
    config_stem(config, stem);
    path_folder(stem, path);
    const size_t length = strlen(path_name(stem));

    Snapshots found = {0};
    DIR *folder = opendir(path);
    if (!folder && errno != ENOENT && errno != ENOTDIR && errno != EACCES && errno != ELOOP &&
        errno != ENAMETOOLONG) // those are for the check of the output path to report
        fatal("opendir of %s failed: %s", path, strerror(errno));
    if (!folder)
        return found;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strlen(entry->d_name) <= length)
            continue;
        const int64_t step = strtoll(entry->d_name + length + 1, NULL, 10);
        snapshot_path(config, step, path);
        if (step >= 0 && !strcmp(path_name(path), entry->d_name))
            snapshots_append(&found, step);
    }
    (void)closedir(folder);
    if (found.count)
        qsort(found.steps, (size_t)found.count, sizeof *found.steps, compare_steps);
    return found;
}
