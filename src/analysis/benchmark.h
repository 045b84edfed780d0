// The passes behind analysis.h. Collective: every rank takes the same decisions.
#pragma once

#include "app/solver.h"

// Work that can be repeated any number of times, such as a copy or a stride of steps.
typedef struct {
    Solver *solver;
    void (*queue)(Solver *solver, int64_t repeats);
    Parts parts;
    Schedule schedule;
    double seconds;      // how long a pass should last,
    int64_t least, most; // with this many repeats
    int64_t repeats;
} Pass;

typedef struct {
    double own;   // per repeat, until this rank's lanes are idle
    double all;   // per repeat, until every rank's are, however the ranks take turns on a device
    double spent; // in all
} PassTime;

// Warms the pass up, and sets `repeats`.
void pass_calibrate(Pass *pass);

// Also corrects `repeats`, should the machine have become much slower or faster.
PassTime pass_time(Pass *pass);

// How many rounds of that length fit the budget, within limits.
int pass_rounds(double budget, double round_seconds, int least, int most);

void analysis_time_launch(Solver *solver, Results *results);
void analysis_trace(Solver *solver, Results *results);
