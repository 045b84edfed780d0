#include "device/host_memory.h"

#include "config/config.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_BYTES];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_BYTES ? fopen(path, "r")
                                                                           : NULL;
}

// The number after `label` on the first line that starts with it.
static double read_number(const char *folder, const char *name, const char *label, double missing) {
    FILE *file = open_in(folder, name);
    if (!file)
        return missing;
    double number = missing;
    char line[256];
    while (fgets(line, sizeof line, file))
        if (!strncmp(line, label, strlen(label))) {
            char *end = NULL;
            const double value = strtod(line + strlen(label), &end);
            number = end == line + strlen(label) ? missing : value;
            break;
        }
    fclose(file);
    return number;
}

double host_memory_available(const char *root) {
    return 1024 * read_number(root, "proc/meminfo", "MemAvailable:", INFINITY);
}

typedef struct {
    const char *controller; // as /proc/self/cgroup marks it
    const char *mount, *limit, *usage, *cache[2];
} CgroupVersion;

static const CgroupVersion VERSIONS[] = {
    {"::", "/sys/fs/cgroup", "memory.max", "memory.current", {"active_file ", "inactive_file "}},
    {":memory:",
     "/sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"total_active_file ", "total_inactive_file "}},
};

// Cached files count as used, but the kernel drops them on demand.
static double room_in_group(const CgroupVersion *version, const char *folder) {
    const double used = read_number(folder, version->usage, "", 0) -
                        read_number(folder, "memory.stat", version->cache[0], 0) -
                        read_number(folder, "memory.stat", version->cache[1], 0);
    return fmax(read_number(folder, version->limit, "", INFINITY) - fmax(used, 0), 0);
}

// A group's ancestors limit it too, and inside a container only the topmost may be visible.
static void walk_up(const char *root, const CgroupVersion *version, const char *path, double *least,
                    uint64_t *group) {
    char folder[PATH_BYTES];
    if (snprintf(folder, sizeof folder, "%s%s%s/", root, version->mount, path) >= PATH_BYTES)
        return;
    const char *top = folder + strlen(root) + strlen(version->mount);
    for (char *slash = strrchr(folder, '/'); slash && slash >= top; slash = strrchr(folder, '/')) {
        *slash = '\0';
        const double room = room_in_group(version, folder);
        struct stat about;
        if (room <= *least && isfinite(room) && stat(folder, &about) == 0) {
            *least = room;
            *group = about.st_ino;
        }
    }
}

double host_memory_in_cgroup(const char *root, uint64_t *group) {
    double least = INFINITY;
    *group = 0;
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file)
        return least;
    char line[PATH_BYTES];
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        const char *controller = line + strcspn(line, ":");
        for (size_t i = 0; i < sizeof VERSIONS / sizeof *VERSIONS; i++) {
            const size_t length = strlen(VERSIONS[i].controller);
            if (!strncmp(controller, VERSIONS[i].controller, length))
                walk_up(root, &VERSIONS[i], controller + length, &least, group);
        }
    }
    fclose(file);
    return least;
}

static double room_under(int resource, const char *root, const char *used_label) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return INFINITY;
    const double used = 1024 * read_number(root, "proc/self/status", used_label, 0);
    return fmax((double)limit.rlim_cur - used, 0);
}

double host_memory_in_process(const char *root) {
    return fmin(room_under(RLIMIT_AS, root, "VmSize:"), room_under(RLIMIT_DATA, root, "VmData:"));
}
