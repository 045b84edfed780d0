#include "analysis/benchmark.h"

#include "app/job.h"
#include "util/clock.h"

#include <math.h>

static double within(double value, double least, double most) {
    return fmax(least, fmin(value, most));
}

PassTime pass_time(Pass *pass) {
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

    const double repeats = (double)pass->repeats;
    if (all < pass->seconds / 2 || all > pass->seconds * 2)
        pass->repeats = (int64_t)within(ceil(repeats * pass->seconds / all), (double)pass->least,
                                        (double)pass->most);
    return (PassTime){own / repeats, all / repeats, all};
}

// A short pass is mostly start-up, so the count may have to grow more than once.
void pass_calibrate(Pass *pass) {
    enum { TRIES = 3 };
    pass->repeats = 1;
    for (int attempt = 0; attempt < TRIES && pass->repeats < pass->most; attempt++)
        if (pass_time(pass).spent >= pass->seconds / 2)
            break;
    pass->repeats = larger(pass->repeats, pass->least);
}

int pass_rounds(double budget, double round_seconds, int least, int most) {
    return (int)within(floor(budget / round_seconds), least, most);
}
