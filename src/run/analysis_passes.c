#include "run/analysis_passes.h"

#include "base/clock.h"
#include "job.h"

#include <math.h>

PassTime pass_time(const Pass *pass) {
    Solver *solver = pass->solver;
    const double start = solver_start_together(solver);
    const Schedule schedule = solver->schedule;
    solver->parts = pass->parts;
    solver->schedule = pass->schedule;
    pass->queue(solver, pass->repeats);
    solver_drain(solver);
    const double own = clock_now() - start;
    // Ranks that share a device may leave the first barrier one by one, and each have it to itself.
    job_barrier();
    const double all = job_max(clock_now() - start);
    solver->parts = PARTS_ALL;
    solver->schedule = schedule;
    return (PassTime){own / (double)pass->repeats, all / (double)pass->repeats};
}

static double within(double value, double least, double most) {
    return fmax(least, fmin(value, most));
}

// A short pass is mostly start-up, so the count grows until the pass is long enough to judge by.
void pass_calibrate(Pass *pass, double seconds, int64_t least, int64_t most) {
    enum { TRIES = 3 };
    pass->repeats = 1;
    for (int attempt = 0; attempt < TRIES; attempt++) {
        const int64_t tried = pass->repeats;
        const double each = pass_time(pass).all;
        pass->repeats = (int64_t)within(ceil(seconds / each), (double)least, (double)most);
        // The first run of anything may be slow for reasons of its own, unless it is a long one.
        if (attempt ? pass->repeats < 2 * tried || pass->repeats == most : each > 2 * seconds)
            return;
    }
}

int pass_rounds(double budget, double round_seconds, int least, int most) {
    return (int)within(floor(budget / round_seconds), least, most);
}
