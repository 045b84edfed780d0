// Ends the trials at a chosen point, which no time_limit could do on every machine.
#include "app/setup.h"
#include "faults.h"

static bool allows(Permit *permit) {
    (void)permit;
    static int64_t asked;
    return ++asked < faults()->trial_parts;
}

WRAPPED(setup_solver);
Solver *WRAP(setup_solver)(Config *config, const Machine *machine, const Decomposition *split,
                           Permit *permit, Error *error) {
    Permit counting = {allows};
    return REAL(setup_solver)(config, machine, split, faults()->trial_parts ? &counting : permit,
                              error);
}
