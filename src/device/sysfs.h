// What Linux says in the small text files under /proc and /sys. Any of them may be missing.
// `root` goes before those two folders, and is empty outside tests.
#pragma once

#include "device/affinity.h"

#include <stdio.h>

FILE *sysfs_open(const char *folder, const char *name); // or NULL

// The first number that the scanf() format finds on a line of the file.
double sysfs_number(const char *folder, const char *name, const char *format, double missing);

typedef struct {
    char text[4096];
} SysfsLine;

SysfsLine sysfs_line(const char *folder, const char *name); // the first, without its end; or empty

// limits.c: what this process may use. A control group's limit, as Slurm and containers set them,
// is that of the tightest group above the process. Processes that get the same `group` share it.

// The bytes that are still free; INFINITY where no limit is set.
double limit_host_memory(const char *root); // without swapping
double limit_cgroup_memory(const char *root, uint64_t *group);
double limit_process_memory(const char *root); // ulimit -v and -d

// In cores; 0 where no limit is set.
double limit_cpu_quota(const char *root, uint64_t *group);

typedef struct {
    int generation, width; // 0: unknown
} PcieLink;

// What is unknown is empty or 0, unless noted.
typedef struct {
    char cpu_model[96], kernel[80];
    char numa_nodes[64];   // of the rank's CPUs, as "0-1"
    int gpu_numa_node;     // -1: unknown
    int gpu_numa_distance; // from the nearest of the rank's CPUs; 10 within a node
    PcieLink slot;         // the most that the port above the GPU can do
    char network_adapter[32];
} Topology;

// topology.c: a rank's processor, and what lies near it and its GPU. `gpu_pci` may be empty.
Topology topology_read(const char *root, const CpuSet *cpus, const char *gpu_pci);
