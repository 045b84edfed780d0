// Makes the choices that a request leaves open, and refuses those that cannot be honoured.
#pragma once

#include "solve/solver.h"
#include "util/permit.h"

// Call before MPI starts: a CUDA-aware library may bind itself to the current GPU.
void setup_gpu_early(void);

// Collective. Chooses `backend`, and gives each rank its GPU or its share of the cores.
bool setup_backend(Config *config, Machine *machine, Error *error);

// Refuses a transport that needs a CUDA-aware MPI, if `cuda_aware` is off.
bool setup_check_mpi(const Config *config, Error *error);

// An MPI that is not CUDA-aware crashes on the first device buffer. Between these, that says why.
void setup_guard_mpi(const Config *config, TransportKind kind, const Comm *comm);
void setup_unguard_mpi(void);

// The engine knows no keys, so its bad input is laid to one here. Always false.
bool setup_refuse_as(const Config *config, Key key, Error *error);

// One rank's bytes. On the CPU backend both kinds are host memory.
typedef struct {
    int64_t backend; // the two time levels, the messages or their heap, and the staging buffer
    int64_t host;    // pinned messages, verification's copies and the initial field's tables
} Footprint;

Footprint footprint_of(const Config *config, const Decomposition *split, int rank,
                       const HaloPlan *plan);

// Collective. Refuses a problem that would not fit the GPUs or hosts that the ranks share.
bool footprint_fits(const Config *config, const Machine *machine, const Decomposition *split,
                    Error *error);

// Collective. Chooses `cuda_aware`, `transport` and `graph`. NULL on every rank if any fails.
Solver *setup_solver(Config *config, const Machine *machine, const Decomposition *split,
                     Permit *permit, Error *error);

// Collective. The key=value words for running this request with schedule = resident, or nothing if
// its boxes or the GPUs would not allow that.
Phrase setup_resident_advice(const Config *request, const Solver *solver);

void setup_free_solver(Solver *solver); // may be NULL
