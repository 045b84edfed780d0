// What Linux says of a rank's processor, and of what lies near it and its GPU.
#pragma once

#include "device/affinity.h"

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

// `root` goes before /proc and /sys, and is empty outside tests. `gpu_pci` may be empty.
Topology topology_read(const char *root, const CpuSet *cpus, const char *gpu_pci);
