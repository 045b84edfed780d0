// Makes the choices that a request leaves open, and refuses those that cannot be honoured.
#pragma once

#include "solve/solver.h"
#include "util/permit.h"

// Call before MPI starts: a CUDA-aware library may bind itself to the current GPU.
void setup_gpu_early(void);

// Collective. Chooses `backend`, and gives each rank its GPU or its share of the cores.
bool setup_backend(Config *config, Machine *machine, Error *error);

// Collective. Chooses `cuda_aware`, `transport` and `graph`. NULL on every rank if any fails.
Solver *setup_solver(Config *config, const Machine *machine, const Decomposition *split,
                     Permit *permit, Error *error);

// Collective. The key=value words for running this request with schedule = resident, or nothing if
// its boxes or the GPUs would not allow that.
Phrase setup_resident_advice(const Config *request, const Solver *solver);

void setup_free_solver(Solver *solver); // may be NULL
