// reduce_every: the field's global maximum, which the next step waits for as a time-step control
// would.
#pragma once

#include "solve/reduction.h"

typedef struct {
    Epilogue epilogue;
    Reduction *reduction; // the solver's, which sets it
    int64_t step;         // the field's
    double latest;        // magnitude, as of the last multiple of the period; NAN before the first
} Maximum;

Maximum maximum_create(int64_t every);
