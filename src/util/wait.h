// Every wait of the host is a loop that polls. Watchers get a turn in each, so they can go on
// talking to other ranks however long this one is held up.
#pragma once

typedef struct Watcher Watcher;
struct Watcher {
    void (*turn)(Watcher *watcher, double now, double waited); // must not wait itself
    Watcher *next;
};

// For the calling thread. The last one added is the first to be removed.
void wait_add_watcher(Watcher *watcher);
void wait_remove_watcher(Watcher *watcher);

// One turn of a wait that began at `since`: NAN on the first turn, or to count it afresh. Returns
// how long it has lasted.
double wait_turn(double *since);
