#include "cpu/runtime/team.h"

#include "util/error.h"

#include <pthread.h>
#include <string.h>

enum { SMALL_BYTES = 256 << 10 };

typedef struct {
    TeamWork *work;
    void *context;
    Range threads;
} Branch;

static void check(int code, const char *call) {
    if (code)
        fatal("%s failed: %s", call, strerror(code));
}

// Hands half of its threads to a new one, until each has one left.
static void *run_branch(void *argument) {
    const Branch *branch = argument;
    if (branch->threads.end - branch->threads.begin == 1) {
        branch->work(branch->context, (int)branch->threads.begin);
        return NULL;
    }
    Branch own = *branch, other = *branch;
    own.threads.end = other.threads.begin = (branch->threads.begin + branch->threads.end) / 2;
    pthread_t thread;
    check(pthread_create(&thread, NULL, run_branch, &other), "pthread_create");
    run_branch(&own);
    check(pthread_join(thread, NULL), "pthread_join");
    return NULL;
}

void team_run(Team team, TeamWork *work, void *context) {
    // An idle OpenMP thread spins for milliseconds, on a core that another rank may need, and that
    // cannot be changed once main() has begun. So on shared cores we start and join our own
    // threads.
    if (team.threads == 1 || team.shares_cores) {
        run_branch(&(Branch){work, context, {0, team.threads}});
        return;
    }
#pragma omp parallel for num_threads(team.threads) schedule(static, 1)
    for (int thread = 0; thread < team.threads; thread++)
        work(context, thread);
}

Team team_for(Team team, int64_t bytes) {
    if (bytes < SMALL_BYTES)
        team.threads = 1;
    return team;
}
