// Conjugate gradients on a level, plain, pipelined or with multigrid. All is collective.
#pragma once

#include "physics/saved_state.h"
#include "solve/multigrid.h"

// How far a result is from the exact one, and how far rounding may take it.
typedef struct {
    double error, tolerance;
} Miss;

typedef struct {
    Level *level;
    Scalars *now;         // the level's, which are up to date between any two calls
    Multigrid *multigrid; // NULL without it
    bool singular;        // A takes constants to 0, so f and u are kept free of them
    bool checks_ghosts;
    double rhs_mean; // that was removed from f; NAN unless it is singular
    bool finished;
    bool unchecked;    // the other time level holds the r that the last refresh replaced
    bool out_of_reach; // a refresh has found that rounding rules the tolerance out

    // Since the last start, for verification.
    Miss worst;        // of the updated residual from the true one, relative to the norm of f
    GhostCheck ghosts; // of r; the first check that failed
} Cg;

Cg cg_create(const Config *config, Level *level);

// The latest time level holds f, with its ghosts. Starts from u = 0.
void cg_start(Cg *cg, bool solving);

// Takes a stored state. Its answer was loaded as u, and any other u as the kept one.
void cg_restore(Cg *cg, const CgState *state);

// Goes on from there, once the vectors have their ghosts.
void cg_resume(Cg *cg, int64_t iterations);

// Returns how many it took: fewer only if the solver has finished.
int64_t cg_advance(Cg *cg, StepMode mode, int64_t iterations);

void cg_queue(Cg *cg, StepMode mode); // one iteration, for the engine

double cg_own_residual(const Cg *cg); // relative, as the iteration has it; not collective

// Chooses the answer: u, unless the kept u is far better. Returns its relative residual, computed
// afresh, and no less than its own rounding error.
double cg_true_residual(Cg *cg);
