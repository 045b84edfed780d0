// For links.py: judges a whole matrix of hosts in one process, each row as its own host would.
#include "analysis/pairs_judge.h"
#include "util/error.h"

#include <stdlib.h>

void judge(int hosts, const float *latency, const float *seconds, bool *slow, bool *blamed);

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory)
        abort();
    return memory;
}

static void read_row(Pair *row, int hosts, const float *latency, const float *seconds) {
    for (int peer = 0; peer < hosts; peer++)
        row[peer] = (Pair){latency[peer], seconds[peer], .timings_alone = TIMINGS_ALONE};
}

void judge(int hosts, const float *latency, const float *seconds, bool *slow, bool *blamed) {
    const size_t n = (size_t)hosts;
    Pair *row = allocate(n, sizeof *row), *fastest = allocate(n, sizeof *fastest);
    Like *likes = allocate(n * n, sizeof *likes);
    for (size_t own = 0; own < n; own++) {
        read_row(row, hosts, latency + own * n, seconds + own * n);
        fastest[own] = pairs_fastest(row, hosts);
    }
    const Pair typical = pairs_typical(fastest, hosts);
    for (size_t own = 0; own < n; own++) {
        read_row(row, hosts, latency + own * n, seconds + own * n);
        pairs_like_in_row(row, hosts, &typical, likes + own * n);
    }
    for (size_t own = 0; own < n; own++) {
        read_row(row, hosts, latency + own * n, seconds + own * n);
        for (size_t peer = 0; peer < n; peer++) {
            row[peer].usual = pair_usual(likes[own * n + peer], likes[peer * n + own]);
            slow[own * n + peer] = pair_is_slow(&row[peer]);
        }
        blamed[own] = pairs_blame_member(row, hosts);
    }
    free(row);
    free(fastest);
    free(likes);
}
