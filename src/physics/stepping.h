// What the layers above need to know of each kind of stepping. solve/ has the numerics.
#pragma once

#include "physics/vectors.h"

typedef struct {
    const char *keys[4];                // that not every kind uses; ends with NULL
    const char *no_fuse, *no_variables; // why that key must be 1; NULL if it need not
    bool converges;      // `initial` is a right-hand side, and the tolerance ends the run
    bool grows_at_limit; // so the stability limit itself is ruled out
    int levels;          // of time, that a step reads; fused steps exchange them all

    const char *state[VECTOR_Z + 1]; // the names of what a restart needs beside u; ends with NULL
    int values_moved;                // for each cell in an unfused step, at the least
    int reductions;                  // in every step
    bool pipelined;                  // they overlap the next step
    const char *advice;              // a sentence, for when reductions bound the step
} StepTraits;

const StepTraits *stepping_traits(EquationKind equation, Method method,
                                  Preconditioner preconditioner);
