// A grid with its plan and its vectors, and the operations that a solver is written in. Vectors are
// named by VECTOR_*, where NEW and OLD are the engine's two time levels. All is collective.
#pragma once

#include "config/options.h"
#include "solve/reduction.h"

typedef struct {
    HaloPlan *plan;
    Device *device;
    ProblemKernels *kernels;
    Engine *engine;
    void *vector[VECTORS]; // the time levels take turns, so ask level_vector()
    void *weights;         // NULL unless the equation has a `speed`
    Sums *sums;
    Scalars scalars; // the host's copy
    Reduction *reduction;
} Level;

// Fields travel to and from the host through a buffer of at most this size.
enum { STAGING_BYTES = 16 << 20 };

// Uniform weights are one row, with this many more at each end, for ghosts and for whole vectors.
enum { ROW_MARGIN = 4 * LAYOUT_SLACK };
size_t level_weight_bytes(const Config *config, const Layout *layout); // not collective

// It has the set of `vectors`, with both time levels, and no transport yet. The machine, the split
// and the stepper must outlive it. Free it whether or not this succeeds.
bool level_create(Level *level, const Config *config, const Machine *machine,
                  const Decomposition *split, int vectors, Stepper *stepper, Error *error);
void level_free(Level *level);

// The same for a level that shares the finest one's device and kernels, and has no reduction.
bool level_create_coarse(Level *level, const Level *finest, const Config *config,
                         const Machine *machine, const Decomposition *split, int vectors,
                         Error *error);
void level_free_coarse(Level *level);

void *level_vector(const Level *level, int vector); // not collective

// The overlapped step: OLD is what was NEW, and NEW is the operator on it, with its ghosts.
void level_apply(Level *level, StepMode mode);

// Between steps. The second sets OLD to the operator on a vector, and gives both their ghosts.
void level_exchange(Level *level, int vector);
void level_multiply(Level *level, int vector);

// These queue work on the bulk lane. A pass runs only if computing is among the mode's parts.
void level_copy(Level *level, int to, int from);
void level_pass(Level *level, StepMode mode, VectorPass pass, double alpha, double beta);
void level_decided_pass(Level *level, StepMode mode, VectorPass pass); // with the scalars' factors

// After the operator, sets the owned cells of a coarser array to R - NEW - shift x OLD, restricted.
void level_restrict(Level *level, StepMode mode, double shift, const Layout *coarse, void *to);

// Outside any step, queues a pass and waits for its global sums.
Reduced level_sums(Level *level, VectorPass pass);

// From the ghosts too, so not for a dirichlet wall. Returns the mean that it had.
double level_remove_mean(Level *level, int vector);

void level_set_bytes(Level *level, int vector, int value); // once the lanes are idle

// Not collective. ProblemKernels.visit, once the lanes are idle.
static inline FieldStats level_visit(const Level *level, int vector, const Formula *formula,
                                     bool fills) {
    engine_drain(level->engine);
    return level->kernels->visit(level->kernels, level->plan->layout, level_vector(level, vector),
                                 formula, fills);
}
