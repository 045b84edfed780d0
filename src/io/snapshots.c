#include "io/snapshots.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

Path snapshot_path(const Config *config, int64_t step) {
    return config_stem(config, text_format(".%09lld.h5", (long long)step).text);
}

void snapshots_append(Snapshots *snapshots, int64_t step) {
    snapshots->steps = grow(snapshots->steps, (size_t)snapshots->count, sizeof step);
    snapshots->steps[snapshots->count++] = step;
}

static int compare_steps(const void *a, const void *b) {
    const int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

Snapshots snapshots_find(const Config *config) {
    const Path stem = config_stem(config, ""), path = path_folder(stem.text);
    const size_t length = strlen(path_name(stem.text));

    Snapshots found = {0};
    DIR *folder = opendir(path.text);
    if (!folder && errno != ENOENT && errno != ENOTDIR && errno != EACCES && errno != ELOOP &&
        errno != ENAMETOOLONG) // output_prepare() reports these with a better message
        fatal("opendir of %s failed: %s", path.text, strerror(errno));
    if (!folder)
        return found;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strlen(entry->d_name) <= length)
            continue;
        const int64_t step = strtoll(entry->d_name + length + 1, NULL, 10);
        if (step >= 0 && !strcmp(path_name(snapshot_path(config, step).text), entry->d_name))
            snapshots_append(&found, step);
    }
    (void)closedir(folder);
    if (found.count)
        qsort(found.steps, (size_t)found.count, sizeof *found.steps, compare_steps);
    return found;
}
