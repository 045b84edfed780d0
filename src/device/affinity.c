#include "device/affinity.h"

#include "util/integers.h"
#include "util/text.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Shares of cores are sums of fractions.
static const double rounding = 1e-6;

int affinity_gpu(int local_rank, int visible_gpus) {
    return local_rank % visible_gpus;
}

// The C library ignores a number that lies outside the set.
bool cpu_set_has(const CpuSet *set, int cpu) {
    return CPU_ISSET_S((size_t)cpu, sizeof *set, set->mask);
}

void cpu_set_add(CpuSet *set, int cpu) {
    CPU_SET_S((size_t)cpu, sizeof *set, set->mask);
}

int cpu_set_count(const CpuSet *set) {
    return CPU_COUNT_S(sizeof *set, set->mask);
}

int cpu_sets_overlap(const CpuSet *a, const CpuSet *b) {
    CpuSet both;
    CPU_AND_S(sizeof both, both.mask, a->mask, b->mask);
    return cpu_set_count(&both);
}

CpuSet cpu_set_parse(const char *text) {
    CpuSet set = {0};
    for (char *end = NULL; isdigit((unsigned char)*text); text = end + (*end == ',')) {
        const long first = strtol(text, &end, 10),
                   last = *end == '-' ? strtol(end + 1, &end, 10) : first;
        for (long cpu = first; cpu <= last && cpu < MAX_CPUS; cpu++)
            cpu_set_add(&set, (int)cpu);
    }
    return set;
}

void cpu_set_print(const CpuSet *set, char *text, size_t size) {
    size_t used = 0;
    text[0] = '\0';
    for (int first = 0; first < MAX_CPUS; first++) {
        if (!cpu_set_has(set, first) || cpu_set_has(set, first - 1))
            continue;
        int last = first;
        while (cpu_set_has(set, last + 1))
            last++;
        const char *comma = used ? "," : "";
        const Phrase run = last > first ? text_format("%s%d-%d", comma, first, last)
                                        : text_format("%s%d", comma, first);
        const bool fits = used + strlen(run.text) + sizeof "..." <= size;
        used += (size_t)snprintf(text + used, size - used, "%s", fits ? run.text : "...");
        if (!fits)
            return;
    }
}

static bool same_quota(const CoreClaim *a, const CoreClaim *b) {
    return a->quota > 0 && b->quota > 0 && a->quota_group == b->quota_group;
}

// Each core, and each quota, is divided equally among the ranks that may use it.
static int choose_threads(const CoreClaim *claims, int ranks, const CoreClaim *own,
                          const double claimants[MAX_CPUS]) {
    if (own->threads)
        return own->threads;
    double cores = 0;
    for (int cpu = 0; cpu < MAX_CPUS; cpu++)
        if (cpu_set_has(&own->cpus, cpu))
            cores += 1 / claimants[cpu];
    int drawing = 0;
    for (int rank = 0; rank < ranks; rank++)
        drawing += same_quota(own, &claims[rank]);
    if (drawing)
        cores = fmin(cores, own->quota / drawing);
    return (int)larger(1, (int64_t)(cores + rounding));
}

static bool cpu_set_within(const CpuSet *part, const CpuSet *whole) {
    return cpu_sets_overlap(part, whole) == cpu_set_count(part);
}

// Whether more threads are confined to these cores than there are cores.
static bool crowded(const CoreClaim *claims, const int *threads, int ranks, const CpuSet *cpus) {
    int64_t confined = 0;
    for (int rank = 0; rank < ranks; rank++)
        if (cpu_set_within(&claims[rank].cpus, cpus))
            confined += threads[rank];
    return confined > cpu_set_count(cpus);
}

// Launchers bind to cores, caches, sockets or nothing, so masks nest: a rank is crowded if its own
// mask, or one around it, is. For masks that only overlap, their union is checked too.
static bool shares_cores(const CoreClaim *claims, const int *threads, int ranks,
                         const CoreClaim *own) {
    CpuSet all = {0};
    double drawing = 0;
    for (int rank = 0; rank < ranks; rank++) {
        const CpuSet *cpus = &claims[rank].cpus;
        if (cpu_set_within(&own->cpus, cpus) && crowded(claims, threads, ranks, cpus))
            return true;
        if (cpu_sets_overlap(cpus, &own->cpus))
            CPU_OR_S(sizeof all, all.mask, all.mask, cpus->mask);
        drawing += same_quota(own, &claims[rank]) ? threads[rank] : 0;
    }
    return drawing > own->quota + rounding || crowded(claims, threads, ranks, &all);
}

CoreShare affinity_share_cores(const CoreClaim *claims, int local_ranks, int local_rank) {
    double *claimants = allocate(MAX_CPUS, sizeof *claimants);
    int *threads = allocate((size_t)local_ranks, sizeof *threads);
    for (int rank = 0; rank < local_ranks; rank++)
        for (int cpu = 0; cpu < MAX_CPUS; cpu++)
            claimants[cpu] += cpu_set_has(&claims[rank].cpus, cpu);
    for (int rank = 0; rank < local_ranks; rank++)
        threads[rank] = choose_threads(claims, local_ranks, &claims[rank], claimants);
    const CoreShare share = {threads[local_rank],
                             shares_cores(claims, threads, local_ranks, &claims[local_rank])};
    free(threads);
    free(claimants);
    return share;
}
