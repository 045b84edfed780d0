#pragma once

#include "checker.h"
#include "mpi.h"

enum { MOST_AXES = 3 };

struct Communicator {
    int context; // a message meets only the receives of its own context
    int axes, dims[MOST_AXES], periodic[MOST_AXES];
};

int context_of(MPI_Comm comm);
size_t bytes_of(int count, MPI_Datatype type);
