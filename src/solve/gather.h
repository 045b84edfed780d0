// Gives every rank the whole of a level, from each rank's share of it. All is collective.
#pragma once

#include "solve/level.h"

typedef struct {
    Layout layout; // of this rank's share,
    void *share;   // on the device

    Level *whole;
    const Comm *comm;
    char *all, *on_host; // every rank's share, in rank order
    int *counts, *starts;
    size_t bytes;
    Pieces pieces; // from `all` to the level
    Event *copied;
    double emulated_seconds;
} Gather;

// Free it whether or not this succeeds. Not collective.
bool gather_create(Gather *gather, const Level *finer, Level *whole, const Decomposition *shares,
                   Error *error);
void gather_free(Gather *gather);

// Into the owned cells of the level's NEW. The host waits for the bulk lane, and then for MPI.
void gather_run(Gather *gather, Engine *finer);
