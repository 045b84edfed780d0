// A solver, and the table behind which each kind of stepping keeps its numerics. All is collective.
#pragma once

#include "solve/cg.h"

// Verification looks at this many cells of a box, from one corner to the opposite one.
enum { PROBES = 16 };

typedef struct Kind Kind;

typedef struct {
    Stepper stepper; // first, so that a Stepper * is a Solver *
    const Kind *kind;
    Level level;
    Engine *engine; // these two are the level's, for short
    const Comm *comm;
    int stored_fields;
    double trial_mpi_seconds, trial_staged_seconds; // per step, for `transport = auto`
    int trial_checks;                               // those that verify_exchange() made

    Cg cg; // an iterative kind's; the rest are the explicit kinds'
    int64_t step;
    double maximum; // from the last reduction of `reduce_every`; NAN before the first
    void *weights;
    double probed_speed[PROBES]; // of a `speed` file, over the fastest
    // Of the field at step 0: its largest magnitude, its moments or energy, and how many of its
    // values round independently.
    double first_largest;
    Reduced first_sums;
    double distinct_values;
} Solver;

// Where one of config_stored_fields() is.
typedef struct {
    int vector, variable;
} Place;

// How far a result is from the exact one, and how far rounding may take it.
typedef struct {
    double error, tolerance;
} Miss;

struct Kind {
    // These three are optional: its vectors beside the time levels, and any weights. Those are
    // made with the solver, and loaded once it has a transport.
    int (*vectors)(const Config *config);
    size_t (*weight_bytes)(const Config *config, const Layout *layout);
    bool (*load_weights)(Solver *solver, const Config *config, bool connected, Error *error);

    Place (*place)(const Solver *solver, int field);

    // The field holds `initial`. With no config, the steps are only for timing, and never end.
    bool (*start)(Solver *solver, const Config *config, Error *error);
    void (*resume)(Solver *solver, int64_t step); // the stored fields have been loaded
    int64_t (*advance)(Stepper *stepper, StepMode mode, int64_t steps);

    Miss (*try_operator)(Solver *solver); // on `modes`; overwrites the field
    bool (*check)(Solver *solver, Results *results);
};

extern const Kind FIRST_ORDER_KIND, SECOND_ORDER_KIND, ITERATIVE_KIND;
