// How many more bytes this process may use, by each of Linux's limits. INFINITY where none is set.
// `root` goes before /proc and /sys: empty, but for tests.
#pragma once

#include <stdint.h>

double host_memory_available(const char *root); // without swapping

// By the tightest control group above this process, as Slurm and containers set them. Processes
// that get the same `group` share those bytes.
double host_memory_in_cgroup(const char *root, uint64_t *group);

double host_memory_in_process(const char *root); // ulimit -v and -d
