#pragma once

#include "checker.h"
#include "mpi.h"

enum { MOST_AXES = 3 };

struct Communicator {
    int context;  // a message meets only the receives of its own context
    int size;     // it holds a block of this many consecutive ranks of the world
    int reversed; // its ranks run the other way from the world's
    int one_host, freed;
    int axes, dims[MOST_AXES], periodic[MOST_AXES];
};

void require_mpi(void);
int context_of(MPI_Comm comm);

// From a communicator's numbering to the places in its block, or back.
int renumbered(MPI_Comm comm, int rank);
size_t bytes_of(int count, MPI_Datatype type);
