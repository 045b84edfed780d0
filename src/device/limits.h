// What Linux lets this process use. `root` goes before /proc and /sys, and is empty outside tests.
// A control group's limit, as Slurm and containers set them, is that of the tightest group above
// the process. Processes that get the same `group` share it.
#pragma once

#include <stdint.h>

// The bytes that are still free; INFINITY where no limit is set.
double limit_host_memory(const char *root); // without swapping
double limit_cgroup_memory(const char *root, uint64_t *group);
double limit_process_memory(const char *root); // ulimit -v and -d

// In cores; 0 where no limit is set.
double limit_cpu_quota(const char *root, uint64_t *group);
