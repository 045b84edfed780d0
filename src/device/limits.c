// What Linux lets this process use.
#include "device/sysfs.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

// The least of `limit_of` over the process's groups and their ancestors, in both versions of
// control groups. Inside a container only the topmost may be visible.
static double tightest(const char *root, const char *controller, double (*limit_of)(const char *),
                       uint64_t *group) {
    double least = INFINITY;
    *group = 0;
    FILE *file = sysfs_open(root, "proc/self/cgroup");
    if (!file)
        return least;
    // Each line is NUMBER:CONTROLLERS:PATH, with no controllers in version 2.
    for (char line[PATH_MAX], folder[2 * PATH_MAX]; fgets(line, sizeof line, file);) {
        char *path = line;
        strsep(&path, ":");
        const char *controllers = strsep(&path, ":");
        if (!path || (*controllers && !strstr(controllers, controller)))
            continue;
        for (char *cut = path + strcspn(path, "\n"); cut; cut = strrchr(path, '/')) {
            *cut = '\0';
            snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, controllers, path);
            const double limit = limit_of(folder);
            struct stat about;
            if (limit <= least && isfinite(limit) && stat(folder, &about) == 0) {
                least = limit;
                *group = about.st_ino;
            }
        }
    }
    fclose(file);
    return least;
}

// Cached files count as used, but the kernel drops them on demand.
static double room(const char *folder, const char *limit, const char *usage, const char *active,
                   const char *inactive) {
    const double used = sysfs_number(folder, usage, "%lf", 0) -
                        sysfs_number(folder, "memory.stat", active, 0) -
                        sysfs_number(folder, "memory.stat", inactive, 0);
    return fmax(sysfs_number(folder, limit, "%lf", INFINITY) - fmax(used, 0), 0);
}

static double memory_of(const char *folder) {
    return fmin(
        room(folder, "memory.max", "memory.current", "active_file %lf", "inactive_file %lf"),
        room(folder, "memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file %lf",
             "total_inactive_file %lf"));
}

// Version 2 has the quota and its period in one file. Version 1 writes no quota as -1.
static double quota_of(const char *folder) {
    const double quota = fmax(sysfs_number(folder, "cpu.max", "%lf", NAN) /
                                  sysfs_number(folder, "cpu.max", "%*s %lf", NAN),
                              sysfs_number(folder, "cpu.cfs_quota_us", "%lf", NAN) /
                                  sysfs_number(folder, "cpu.cfs_period_us", "%lf", NAN));
    return quota > 0 ? quota : INFINITY;
}

double limit_host_memory(const char *root) {
    return 1024 * sysfs_number(root, "proc/meminfo", "MemAvailable: %lf", INFINITY);
}

double limit_cgroup_memory(const char *root, uint64_t *group) {
    return tightest(root, "memory", memory_of, group);
}

double limit_cpu_quota(const char *root, uint64_t *group) {
    const double quota = tightest(root, "cpu", quota_of, group);
    return isfinite(quota) ? quota : 0;
}

static double room_under(int resource, const char *root, const char *used_format) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return INFINITY;
    const double used = 1024 * sysfs_number(root, "proc/self/status", used_format, 0);
    return fmax((double)limit.rlim_cur - used, 0);
}

double limit_process_memory(const char *root) {
    return fmin(room_under(RLIMIT_AS, root, "VmSize: %lf"),
                room_under(RLIMIT_DATA, root, "VmData: %lf"));
}
