// Finds out where the ranks run, and gives each its GPU or its share of the cores.
#pragma once

#include "analysis/results.h"

typedef struct {
    Seat seat;
    int *host_of_rank; // hosts numbered from 0
    int hosts, gpus;
    int ranks_per_gpu;      // the most
    bool mps, shares_cores; // on any rank
    bool time_sliced;       // some GPU is shared without MPS
    bool has_priorities;    // on every rank
    char why_cpu[160];      // why `backend = auto` took the CPU; else empty
} Machine;

// Call before MPI starts: a CUDA-aware library may bind itself to the current GPU.
void machine_select_gpu_early(void);

// Collective. Resolves `backend`, and refuses the choices that it cannot honour.
bool machine_create(Machine *machine, Config *config, Error *error);
void machine_free(Machine *machine);
