// The kind whose steps solve F(u) = f, by the conjugate gradients of cg.c.
#include "solve/field.h"

static int vectors(const Config *config) {
    return ((1 << config_stored_fields(config)) - 1) | WITH_F | WITH_KEPT |
           (config_has_multigrid(config) ? WITH_P : 0);
}

// The first is the answer, and one after the last is the other u.
static int vector_of(const Solver *solver, int field) {
    if (field != VECTOR_U && field != config_stored_fields(solver->config))
        return field == VECTOR_NEW && solver->cg.multigrid ? VECTOR_P : field;
    const bool kept = (field == VECTOR_U) == (solver->level.scalars.state.kept_answers > 0);
    return kept ? VECTOR_KEPT : VECTOR_U;
}

// Dot products square the values, and the solution can be far larger than f.
static bool accepts_initial(const Solver *solver, Error *error) {
    const Config *config = solver->config;
    const double largest = solver->first_largest;
    const double most = config->precision == PRECISION_DOUBLE ? 1e100 : 1e20;
    return largest == 0 || (largest <= most && largest >= 1 / most) ||
           config_refuse(config, KEY_INITIAL, error,
                         "its largest magnitude is %.3g, and in this precision the solver needs "
                         "one from %g to %g; use another unit",
                         largest, 1 / most, most);
}

static void start(Solver *solver, bool for_real) {
    level_copy(&solver->level, VECTOR_NEW, VECTOR_U);
    field_complete(solver);
    cg_start(&solver->cg, for_real);
}

static void resume(Solver *solver, int64_t step) {
    for (int field = 0; field < config_stored_fields(solver->config); field++)
        level_exchange(&solver->level, field == VECTOR_U ? field : vector_of(solver, field));
    cg_resume(&solver->cg, step);
}

static int64_t advance(Stepper *stepper, StepMode mode, int64_t steps) {
    return cg_advance(&((Solver *)stepper)->cg, mode, steps);
}

static void queue(Stepper *stepper, StepMode mode, int steps) {
    (void)steps; // iterations are not fused
    cg_queue(&((Solver *)stepper)->cg, mode);
}

static Miss try_operator(Solver *solver) {
    field_fill(solver, INITIAL_MODES);
    engine_barrier(solver->engine);
    level_multiply(&solver->level, VECTOR_U);
    return field_against_modes(solver, VECTOR_OLD, 1);
}

// A residual that meets the tolerance has been looked at, whatever the solver's own was.
static void check(Solver *solver, Results *results) {
    const Cg *cg = &solver->cg;
    if (cg->ghosts.wrong && results->summary.verification != VERIFICATION_FAILED) // said once
        check_ghosts(results, &cg->ghosts, "of the solver's residual");
    check_bounded(solver, results, INFINITY);
    results->summary.answer_checked = results->summary.converged == ANSWER_YES;
    check_answer(results, "true residual: off the solver's own by", cg->worst, 1, 1);
}

static bool summarise(Solver *solver, Summary *summary) {
    Cg *cg = &solver->cg;
    summary->residual = cg_true_residual(cg);
    summary->rhs_mean = cg->rhs_mean;
    summary->converged = summary->residual <= solver->config->tolerance ? ANSWER_YES : ANSWER_NO;
    return summary->converged == ANSWER_YES ||
           !(cg->now->state.stalled ||
             (cg->out_of_reach && summary->step == solver->config->steps));
}

static SavedState save(const Solver *solver) {
    return (SavedState){.cg = solver->level.scalars.state};
}

static void restore(Solver *solver, const SavedState *state) {
    cg_restore(&solver->cg, &state->cg);
}

const Kind ITERATIVE_KIND = {.vectors = vectors,
                             .accepts_initial = accepts_initial,
                             .vector_of = vector_of,
                             .start = start,
                             .resume = resume,
                             .advance = advance,
                             .queue = queue,
                             .try_operator = try_operator,
                             .check = check,
                             .summarise = summarise,
                             .save = save,
                             .restore = restore};
