// One rank's problem, from its start to its answer. All is collective.
#pragma once

#include "solve/field.h"
#include "util/permit.h"

// Its engine has no transport yet. The config, the machine and the split must outlive it.
Solver *solver_create(const Config *config, const Machine *machine, const Decomposition *split,
                      Error *error);
void solver_free(Solver *solver);

// Not collective. Of all its arrays, on the device.
size_t solver_bytes(const Config *config, const Decomposition *split, int rank,
                    const Layout *layout);

// As engine_connect(), for all its levels.
bool solver_connect(Solver *solver, TransportKind transport, Error *error);

// Of multigrid, if it has that. `times` them on a trial's data.
void solver_describe_levels(Solver *solver, Results *results, bool times, Permit *permit);

// Once the engine has a transport. Until then, weights that are not uniform are 0.
bool solver_load_weights(Solver *solver, Error *error);

// Random data, for steps that are only timed or checked.
void solver_load_trial(Solver *solver);

// The problem at step 0, or from a restart file if the config names one and there is one.
bool solver_load(Solver *solver, int64_t *step, Error *error);

// Returns how many it took, which is fewer only once an iterative solver has finished.
int64_t solver_advance(Solver *solver, int64_t steps);

static inline bool solver_finished(const Solver *solver) {
    return solver->cg.finished;
}

// Not collective. Of a kind that converges: relative, as its iteration has it.
static inline double solver_own_residual(const Solver *solver) {
    return cg_own_residual(&solver->cg);
}

// Sets the checksum, and a solve's residual. False if the solve cannot reach its tolerance.
bool solver_summarise(Solver *solver, Summary *summary);

// verify.c has the checks behind `verification`. Each adds to results->checks and sets the verdict.

// A few real steps on random data, with every ghost checked after each, and one on a field whose
// next values are known. Overwrites the field.
bool verify_exchange(Solver *solver, Results *results, Permit *permit);

// The field as it stands at summary.step: every ghost, and what is known of the solution. Call
// solver_summarise() first.
bool verify_field(Solver *solver, Results *results);
