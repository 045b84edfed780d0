// One rank's field, with the device, kernels and engine that advance it. All is collective.
#pragma once

#include "config/options.h"
#include "halo/engine.h"
#include "io/field_access.h"
#include "physics/kernels.h"

// Fields travel to and from the host through a buffer of at most this size.
enum { STAGING_BYTES = 16 << 20 };

typedef struct {
    const Comm *comm;
    HaloPlan *plan;
    Device *device;
    ProblemKernels *kernels;
    void *field[2];
    Engine *engine;
    double trial_mpi_seconds, trial_staged_seconds; // per step, for `transport = auto`
} Solver;

// Its engine has no transport yet. The machine and the split must outlive it.
Solver *solver_create(const Config *config, const Machine *machine, const Decomposition *split,
                      Error *error);
void solver_free(Solver *solver);

double solver_time(Solver *solver, int64_t steps); // seconds per step on the slowest rank

// field.c. These wait for idle lanes first.

// Sets the field at step 0, ghosts included. `initial` is not INITIAL_FILE.
void field_load(Solver *solver, Initial initial);

// Sets both time levels to NaN, so that a cell that is read before it is written cannot go unseen.
void field_poison(Solver *solver);

// After write() has set the owned cells, field_complete() derives everything else.
FieldAccess field_access(Solver *solver);
void field_complete(Solver *solver);

// Of the global field: one variable against a formula, and all against zero.
FieldStats field_stats(Solver *solver, const Formula *formula);
FieldStats field_stats_all(Solver *solver);
