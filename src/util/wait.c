#include "util/wait.h"

#include "util/clock.h"

#include <math.h>

static _Thread_local Watcher *watchers;

void wait_add_watcher(Watcher *watcher) {
    watcher->next = watchers;
    watchers = watcher;
}

void wait_remove_watcher(Watcher *watcher) {
    watchers = watcher->next;
}

double wait_turn(double *since) {
    const double now = clock_now();
    *since = fmin(*since, now);
    for (Watcher *watcher = watchers; watcher; watcher = watcher->next)
        watcher->turn(watcher, now, now - *since);
    return now - *since;
}
