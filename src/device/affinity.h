// How the ranks of one host share its GPUs and its cores.
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Which of its visible GPUs a rank takes. Round-robin needs no count of ranks, so it gives the same
// answer before MPI starts.
int affinity_gpu(int local_rank, int visible_gpus);

enum { MAX_CPUS = 8192 };

typedef struct {
    cpu_set_t mask[MAX_CPUS / CPU_SETSIZE];
} CpuSet;

void cpu_set_add(CpuSet *set, int cpu);
bool cpu_set_has(const CpuSet *set, int cpu);
int cpu_set_count(const CpuSet *set);
int cpu_sets_overlap(const CpuSet *a, const CpuSet *b); // how many are in both
CpuSet cpu_set_parse(const char *text);                 // such as "0-3,8", as far as it is one
// As "0-3,8", ending in "..." where it does not fit.
void cpu_set_print(const CpuSet *set, char *text, size_t size);

// What one rank may use, and what it asks for.
typedef struct {
    CpuSet cpus;
    double quota;         // the cores' worth of time that its control group may use; 0: no limit
    uint64_t quota_group; // equal for ranks that draw on the same quota
    int threads;          // 0: choose
} CoreClaim;

typedef struct {
    int threads;
    bool shares_cores;
} CoreShare;

CoreShare affinity_share_cores(const CoreClaim *claims, int local_ranks, int local_rank);
