// One rank's field, with the device, kernels and engine that advance it. All is collective.
#pragma once

#include "config/options.h"
#include "io/field_access.h"
#include "solve/cg.h"
#include "solve/maximum.h"

// Fields travel to and from the host through a buffer of at most this size.
enum { STAGING_BYTES = 16 << 20 };

// Verification looks at this many cells of a box, from one corner to the opposite one.
enum { PROBES = 16 };

typedef struct {
    const Comm *comm;
    HaloPlan *plan;
    Device *device;
    ProblemKernels *kernels;
    Stepping stepping;
    int stored_fields;
    void *field[2], *weights;
    void *vector[VECTORS]; // those that an iterative solver needs beside the time levels
    Sums *sums;            // two, for the reduction
    Engine *engine;
    Reduction *reduction;
    Cg cg;
    Maximum maximum;

    double trial_mpi_seconds, trial_staged_seconds; // per step, for `transport = auto`
    // Of the field at step 0, for verification: its largest magnitude, and its moments or energy.
    double first_largest;
    Reduced first_sums;
    double distinct_values;      // as many as would round independently
    double probed_speed[PROBES]; // of a `speed` file, over the fastest
    int trial_checks;            // those that verify_exchange() made
} Solver;

// Its engine has no transport yet. The machine and the split must outlive it.
Solver *solver_create(const Config *config, const Machine *machine, const Decomposition *split,
                      Error *error);
void solver_free(Solver *solver);

// Not collective. Of all its arrays, on the device.
size_t solver_bytes(const Config *config, const Layout *layout);

// The real steps. Returns how many it took, which is fewer only once an iterative solver has
// finished.
int64_t solver_advance(Solver *solver, int64_t steps);

static inline bool solver_finished(const Solver *solver) {
    return solver->cg.finished;
}

// speed.c. Weights that are not uniform are 0 until speed_load(), which needs a transport.
Box speed_probe(const Solver *solver, int number); // one global cell
size_t speed_bytes(const Config *config, const Layout *layout);
void speed_prepare(Solver *solver, const Config *config);
bool speed_load(Solver *solver, const Config *config, Error *error);

// field.c. These wait for idle lanes first.

// Random data, for steps that are only timed or checked.
void field_load_trial(Solver *solver);

// The problem at step 0, ghosts included.
bool field_load_initial(Solver *solver, const Config *config, Error *error);

// Goes on from a restart file, if the config names one and there is one. Sets `step`.
bool field_restart(Solver *solver, const Config *config, int64_t *step, Error *error);

// After write() has set the owned cells, field_complete() derives everything else.
FieldAccess field_access(Solver *solver);
void field_complete(Solver *solver);

// `modes` after those steps, or times an iterative solver's operator. Overwrites the field.
const void *field_of_modes_advanced(Solver *solver, int64_t steps);

// Not collective. One global cell of the first variable.
double field_cell(Solver *solver, Box cell);

// Over all ranks: one variable of an array against a formula, and all of u against zero.
FieldStats field_stats(Solver *solver, const void *array, const Formula *formula);
FieldStats field_stats_all(Solver *solver);
