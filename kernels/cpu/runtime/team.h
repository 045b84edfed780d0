// The threads of one rank.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int threads;
    bool shares_cores; // so never spin
} Team;

typedef struct {
    int64_t begin, end;
} Range;

// Calls work() once for each thread's number, and returns when all have ended.
typedef void TeamWork(void *context, int thread);
void team_run(Team team, TeamWork *work, void *context);

// The whole team, or one thread where waking the others would take longer than the work.
Team team_for(Team team, int64_t bytes);

// A thread's contiguous share of `count` things. Memory is first touched in these shares too, which
// puts each page on the NUMA node of the thread that will work on it.
static inline Range team_share(Team team, int thread, int64_t count) {
    return (Range){count * thread / team.threads, count * (thread + 1) / team.threads};
}
