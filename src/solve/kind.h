// A solver, and the table behind which each kind of stepping keeps its numerics. All is collective.
#pragma once

#include "solve/cg.h"

// Verification looks at this many cells of a box, from one corner to the opposite one.
enum { PROBES = 16 };

typedef struct Kind Kind;

typedef struct {
    Stepper stepper; // first, so that a Stepper * is a Solver *
    const Kind *kind;
    const Config *config;
    Level level;
    Engine *engine; // these two are the level's, for short
    const Comm *comm;
    double trial_mpi_seconds, trial_staged_seconds;      // per step, for `transport = auto`
    double trial_shell_seconds, trial_one_piece_seconds; // and for `shell = auto`
    int trial_checks;                                    // those that verify_exchange() made

    Cg cg; // an iterative kind's; the rest are the explicit kinds'
    int64_t step;
    double probed_speed[PROBES]; // of a `speed` file, over the fastest
    // Of the field at step 0: its largest magnitude, its moments or energy, and how many of its
    // values round independently.
    double first_largest;
    Reduced first_sums;
    double distinct_values;
} Solver;

struct Kind {
    // These four are optional: its vectors beside the time levels; any weights, which are laid out
    // with the solver, and loaded once it has a transport; and what it asks of `initial`.
    int (*vectors)(const Config *config);
    void (*lay_weights)(Solver *solver);
    bool (*load_weights)(Solver *solver, Error *error);
    bool (*accepts_initial)(const Solver *solver, Error *error);

    // Which vector has one of config_stored_fields(). Each vector has `variables` of them in a row.
    int (*vector_of)(const Solver *solver, int field);

    // The field holds `initial`. Unless `for_real`, the steps are only for timing, and never end.
    void (*start)(Solver *solver, bool for_real);
    void (*resume)(Solver *solver, int64_t step); // the stored fields have been loaded
    int64_t (*advance)(Stepper *stepper, StepMode mode, int64_t steps); // see Stepper
    void (*queue)(Stepper *stepper, StepMode mode, int steps);

    Miss (*try_operator)(Solver *solver); // on `modes`; overwrites the field
    void (*check)(Solver *solver, Results *results);
    VectorPass conserved; // of an explicit kind: the pass that sums what its equations conserve

    // Of a kind that converges: solver_summarise()'s part, and the numbers that a restart needs.
    bool (*summarise)(Solver *solver, Summary *summary);
    SavedState (*save)(const Solver *solver);
    void (*restore)(Solver *solver, const SavedState *state);
};

extern const Kind FIRST_ORDER_KIND, SECOND_ORDER_KIND, ITERATIVE_KIND;
