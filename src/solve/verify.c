#include "solve/solver.h"

bool verify_exchange(Solver *solver, Results *results, Permit *permit) {
    // One exchange into each of the two receive buffers, then a whole batch, which reuses them and
    // replays the graph if there is one.
    const int fuse = solver->config->fuse;
    const int64_t runs[] = {fuse, fuse, engine_info(solver->engine)->batch_steps};
    GhostCheck ghosts = {0};
    int64_t steps = 0;
    results->check_count = 0;
    results->summary.verification = VERIFICATION_SKIPPED;
    if (!permit_allows(permit)) {
        results_add_check(results, true, false, text_format("there was no time for trial steps"));
        solver->trial_checks = results->check_count;
        return true;
    }
    solver_load_trial(solver);
    for (size_t run = 0; run < COUNT_OF(runs) && !ghosts.wrong; run++) {
        if (run && !permit_allows(permit))
            break;
        solver_advance(solver, runs[run]);
        steps += runs[run];
        ghosts = engine_check_ghosts(solver->engine, NULL);
    }
    const Phrase when =
        text_format("in %lld trial step%s on random data", (long long)steps, steps == 1 ? "" : "s");
    check_ghosts(results, &ghosts, when.text);
    // A total, an energy or a residual holds just as well with the wrong stencil or speeds.
    if (!ghosts.wrong && permit_allows(permit) && EQUATIONS[solver->config->equation].mode)
        check_miss(results, "the operator on three modes: largest error",
                   solver->kind->try_operator(solver), 1);
    solver->trial_checks = results->check_count;
    return results->summary.verification != VERIFICATION_FAILED;
}

bool verify_field(Solver *solver, Results *results) {
    // Keep verify_exchange()'s checks, and drop those of an earlier snapshot.
    results->check_count = solver->trial_checks;
    results->summary.verification = VERIFICATION_SKIPPED;
    const GhostCheck ghosts = engine_check_ghosts(solver->engine, NULL);
    check_ghosts(results, &ghosts,
                 text_format("at step %lld", (long long)results->summary.step).text);
    results->summary.answer_checked = false;
    solver->kind->check(solver, results);
    return results->summary.verification != VERIFICATION_FAILED;
}
