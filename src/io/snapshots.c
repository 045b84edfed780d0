#include "io/snapshots.h"

#include "io/header.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static Phrase ending(int64_t step) {
    return text_format(".%09lld.h5", (long long)step);
}

static Path former_stem(const char *output, const char *suffix) {
    const char *name = path_name(output), *dot = strrchr(name, '.');
    const int length = dot && dot != name ? (int)(dot - output) : (int)strlen(output);
    Path path;
    snprintf(path.text, sizeof path.text, "%.*s%s", length, output, suffix);
    return path;
}

static Path stem(const char *output, bool former_name, const char *suffix) {
    return former_name ? former_stem(output, suffix) : output_stem(output, suffix);
}

Path snapshot_path(const Config *config, Snapshot snapshot) {
    return stem(config->output, snapshot.former_name, ending(snapshot.step).text);
}

bool snapshot_is_of(const char *path, int64_t step, const char *output) {
    return !strcmp(path_name(path), path_name(output_stem(output, ending(step).text).text));
}

static int compare(const void *a, const void *b) {
    const Snapshot *first = a, *second = b;
    if (first->step == second->step)
        return second->former_name - first->former_name;
    return first->step > second->step ? 1 : -1;
}

// Several outputs shared each former name, so the file must say whose it is. One that cannot is
// damaged, which a restart should report.
static bool is_own(const Config *config, const char *path) {
    const Path output = header_output(path);
    return !output.text[0] || !strcmp(path_name(output.text), path_name(config->output));
}

static void add_matches(Snapshots *found, const Config *config, DIR *folder, bool former_name) {
    const size_t length = strlen(path_name(stem(config->output, former_name, "").text));
    rewinddir(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strlen(entry->d_name) <= length)
            continue;
        const Snapshot snapshot = {strtoll(entry->d_name + length + 1, NULL, 10), former_name};
        const Path path = snapshot_path(config, snapshot);
        if (snapshot.step >= 0 && !strcmp(path_name(path.text), entry->d_name) &&
            (!former_name || is_own(config, path.text))) {
            found->files = grow(found->files, (size_t)found->count, sizeof snapshot);
            found->files[found->count++] = snapshot;
        }
    }
}

Snapshots snapshots_find(const Config *config) {
    const Path path = path_folder(config->output);
    Snapshots found = {0};
    DIR *folder = opendir(path.text);
    if (!folder && errno != ENOENT && errno != ENOTDIR && errno != EACCES && errno != ELOOP &&
        errno != ENAMETOOLONG) // output_prepare() reports these with a better message
        fatal("opendir of %s failed: %s", path.text, strerror(errno));
    if (!folder)
        return found;
    add_matches(&found, config, folder, false);
    if (strcmp(former_stem(config->output, "").text, output_stem(config->output, "").text) != 0)
        add_matches(&found, config, folder, true);
    (void)closedir(folder);
    if (found.count)
        qsort(found.files, (size_t)found.count, sizeof *found.files, compare);
    return found;
}
