// How much other work kept this process from its cores, by the scheduler's own account.
#pragma once

// Sums over the threads. All zero where the kernel keeps no such account.
typedef struct {
    double running, queued; // seconds on a core; seconds ready to run, but without one
    double switches;        // times that a thread lost its core while it was ready to run
} Contention;

Contention contention_now(void);
Contention contention_since(Contention start);

// The part of its time that a thread which wanted a core had none.
double contention_share(Contention contention);
