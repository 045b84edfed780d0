// The passes behind analysis.h. Collective: every rank takes the same decisions.
#pragma once

#include "run/solver.h"

// Work that can be repeated any number of times, such as a copy or a stride of steps.
typedef struct {
    Solver *solver;
    void (*queue)(Solver *solver, int64_t repeats);
    Parts parts;
    Schedule schedule;
    int64_t repeats;
} Pass;

// Seconds per repeat.
typedef struct {
    double own; // until this rank's lanes are idle
    double all; // until every rank's are, however the ranks take turns on a device
} PassTime;

PassTime pass_time(const Pass *pass);

// Warms the pass up, and sets `repeats`, within limits, so that it lasts about `seconds`.
void pass_calibrate(Pass *pass, double seconds, int64_t least, int64_t most);

// How many rounds of that length fit the budget, within limits.
int pass_rounds(double budget, double round_seconds, int least, int most);

void analysis_time_launch(Solver *solver, Results *results);
void analysis_trace(Solver *solver, Results *results);
