// One V-cycle, as the preconditioner of conjugate gradients. All is collective unless it says not.
#pragma once

#include "analysis/results.h"
#include "solve/gather.h"
#include "util/permit.h"

// A level, and what the cycle needs to enter and leave it.
typedef struct {
    Level *level;
    Decomposition split; // except on the finest
    double shift;        // of its operator, whose cells are 1 wide on every level
    Pieces prolongation; // adds its NEW to the finer level's
} Stage;

typedef struct {
    int count, split_count; // of the levels; those after the split ones are whole on every rank
    Stage stage[MAX_LEVELS];
    Level coarse[MAX_LEVELS];
    Machine alone;           // this rank, for the whole levels
    Gather gather;           // into the first of them
    double least_eigenvalue; // of -L on the coarsest level, but for any constant's
} Multigrid;

// NULL on every rank if it fails on any. The finest level must outlive it.
Multigrid *multigrid_create(const Config *config, Level *finest, Error *error);
void multigrid_free(Multigrid *multigrid); // accepts NULL

// Gives the coarse levels that transport.
bool multigrid_connect(Multigrid *multigrid, TransportKind transport, Error *error);

// Not collective. At most what a rank allocates for the coarse levels, without their messages.
size_t multigrid_bytes(const Config *config, const Decomposition *split, int rank);

// On the finest level, sets NEW to z, roughly the inverse of the operator on R, with its ghosts.
// Adds R . z and z . z to the level's sums, and overwrites OLD.
void multigrid_cycle(Multigrid *multigrid, StepMode mode);

// Sets the results' levels. The second times each one's part of a cycle.
void multigrid_describe(const Multigrid *multigrid, Results *results);
void multigrid_time(Multigrid *multigrid, Results *results, Permit *permit);

// v_cycle.c, for the timing: one level's part of a cycle, with the transfers from and to the next.
void multigrid_visit(Multigrid *multigrid, int level, StepMode mode);
int multigrid_sweeps(const Multigrid *multigrid, int level); // not collective
