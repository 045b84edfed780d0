#include "solve/cg.h"

// Times the lowest residual: above the first an earlier u is kept, and above the second it answers.
static const double WORSE = 2, FAR_WORSE = 10;

// Solves reach some two to five times the rounding error of the residual itself.
static const double NEAR_FLOOR = 10;

// The pipelined method looks at the true residual this often, once its own may have drifted.
enum { DRIFT_PERIOD = 16 };

static void swap_kept(Cg *cg) {
    void **vector = cg->level->vector, *u = vector[VECTOR_U];
    vector[VECTOR_U] = vector[VECTOR_KEPT];
    vector[VECTOR_KEPT] = u;
}

// What rounding adds to f - A u as it is computed, so no smaller residual can be claimed.
static double residual_floor(const Cg *cg, double u) {
    return cg->epsilon / 4 * cg->norm * u;
}

static double residual_of(const Cg *cg, double rr, double u) {
    return isnan(rr) ? INFINITY : fmax(sqrt(rr), residual_floor(cg, u));
}

static double own_residual(const Cg *cg) {
    return residual_of(cg, cg->state.rr, cg->state.u_bound);
}

static double next_direction_norm(const Cg *cg, double beta) {
    if (cg->multigrid)
        return cg->z_norm + beta * cg->state.p_bound;
    return hypot(sqrt(cg->state.rr), beta * cg->state.p_bound); // r is orthogonal to the last p
}

// Follows what rounding puts between the updated vectors and f - A u, A p, A r and A s, after Cools
// and others (2018). The plain method has only the first of these gaps, whose parts are
// independent.
static void follow_rounding(Cg *cg, double alpha, double beta) {
    CgState *state = &cg->state;
    const double a = cg->norm, roundings = 8 * cg->epsilon, r = sqrt(state->rr);
    const double p = state->p_bound = next_direction_norm(cg, beta);
    state->u_bound += alpha * p;
    if (cg->method == METHOD_PIPELINED) {
        state->z_gap = beta * state->z_gap + roundings * a * a * p;
        state->s_gap = beta * state->s_gap + state->w_gap + roundings * a * p;
        state->w_gap += alpha * state->z_gap + roundings * a * (r + alpha * a * p);
    }
    state->r_gap = hypot(state->r_gap + alpha * state->s_gap, roundings * (r + a * state->u_bound));
}

// u only grows. Once its rounding alone is far above the lowest residual, no later u is better.
static bool is_hopeless(const Cg *cg, double alpha, double beta) {
    const double u = cg->state.u_bound + alpha * next_direction_norm(cg, beta);
    return cg->solving && !(residual_floor(cg, u) <= FAR_WORSE * cg->state.lowest);
}

// `rr` has just become that of the next u. The plain method has not taken that step yet.
static void keep_if_worse(Cg *cg, StepMode mode) {
    CgState *state = &cg->state;
    const double residual = own_residual(cg);
    if (!cg->solving)
        return;
    if (residual + state->r_gap < state->kept) {
        state->kept = 0;
    } else if (!state->kept && residual > fmin(WORSE * state->lowest, sqrt(cg->ff))) {
        state->kept =
            residual_of(cg, state->last_rr, state->u_bound - state->alpha * state->p_bound);
        if (cg->method == METHOD_PIPELINED)
            level_pass(cg->level, mode, PASS_STEP_BACK, state->alpha, 0);
        else
            level_copy(cg->level, VECTOR_KEPT, VECTOR_U);
    }
    state->lowest = fmin(state->lowest, residual);
}

// Below the precision's epsilon the updated residual goes on falling, but means nothing.
static bool seems_done(const Cg *cg) {
    const double goal = fmax(cg->tolerance, cg->epsilon);
    return !(cg->state.rr > goal * goal * cg->ff);
}

// Steps that are only timed take a fixed, small length. Every vector then changes, so a wrong halo
// shows, but none grows or decays much.
static double choose_alpha(const Cg *cg, double curvature) {
    return !cg->solving ? 0x1p-12 / cg->norm
                        : (cg->multigrid ? cg->state.wr : cg->state.rr) / curvature;
}

static double choose_beta(const Cg *cg) {
    return cg->solving && cg->state.last_rr > 0 ? cg->state.rr / cg->state.last_rr : 0;
}

// False if the method breaks down, and must refresh instead.
static bool begin_iteration(Cg *cg, double curvature, double beta) {
    const double alpha = choose_alpha(cg, curvature);
    cg->hopeless = curvature > 0 && is_hopeless(cg, alpha, beta);
    cg->needs_refresh = cg->hopeless || (cg->solving && !(curvature > 0));
    if (cg->needs_refresh)
        return false;
    follow_rounding(cg, alpha, beta);
    cg->state.last_rr = cg->state.rr;
    cg->state.alpha = alpha;
    cg->iterations++;
    return true;
}

// From the direction p in NEW to the next r. u has yet to follow. False as begin_iteration() is.
static bool step_along_direction(Cg *cg, StepMode mode, double beta) {
    Level *level = cg->level;
    mode.adds_sums = true;
    level_apply(level, mode); // A p, which sums p . A p on the way
    reduction_start(level->reduction, mode);
    if (!begin_iteration(cg, reduction_finish(level->reduction, mode).sum[0], beta))
        return false;
    cg->state.rr = level_reduce(level, mode, PASS_RESIDUAL, cg->state.alpha).sum[0];
    keep_if_worse(cg, mode);
    return true;
}

// Between two iterations NEW is p.
static void iterate(Cg *cg, StepMode mode) {
    Level *level = cg->level;
    if (!step_along_direction(cg, mode, choose_beta(cg)))
        return;
    level_pass(level, mode, PASS_DIRECTION, cg->state.alpha, choose_beta(cg));
    engine_follow_bulk(level->engine, mode);
    cg->needs_refresh = cg->solving && seems_done(cg);
}

// The V-cycle needs both time levels, so p has a vector of its own.
static void iterate_with_multigrid(Cg *cg, StepMode mode) {
    Level *level = cg->level;
    CgState *state = &cg->state;
    multigrid_cycle(cg->multigrid, mode);
    reduction_start(level->reduction, mode);
    const Reduced z = reduction_finish(level->reduction, mode);
    const double beta = cg->solving && state->last_rr > 0 ? z.sum[0] / state->wr : 0;
    state->wr = z.sum[0];
    cg->z_norm = sqrt(z.sum[1]);
    level_pass(level, mode, PASS_SEARCH, 0, beta);
    engine_follow_bulk(level->engine, mode);
    if (!step_along_direction(cg, mode, beta))
        return;
    level_pass(level, mode, PASS_ADVANCE, state->alpha, 0);
    cg->needs_refresh = cg->solving && seems_done(cg);
}

static void finish_reduction(Cg *cg, StepMode mode) {
    if (!reduction_pending(cg->level->reduction))
        return;
    const Reduced dots = reduction_finish(cg->level->reduction, mode);
    cg->state.rr = dots.sum[0];
    cg->state.wr = dots.sum[1];
    keep_if_worse(cg, mode);
}

// Here NEW is w = A r.
static void iterate_pipelined(Cg *cg, StepMode mode) {
    const CgState *state = &cg->state;
    level_apply(cg->level, mode); // A w, while the last iteration's reduction is under way
    finish_reduction(cg, mode);
    const double beta = choose_beta(cg);
    const double curvature = state->wr - (beta > 0 ? beta * state->rr / state->alpha : 0);
    cg->needs_refresh = cg->solving && seems_done(cg);
    if (cg->needs_refresh || !begin_iteration(cg, curvature, beta))
        return;
    level_pass(cg->level, mode, PASS_PIPELINE, state->alpha, beta);
    reduction_start(cg->level->reduction, mode);
}

Cg cg_create(const Config *config, Level *level) {
    return (Cg){.level = level,
                .method = config->solver,
                .singular = config_is_singular(config),
                .checks_ghosts = config->verify,
                // Several times what theory allows a solve, which grows with the longest axis.
                .patience = 1000 + 200 * longest_edge(config->grid),
                .tolerance = config->tolerance,
                .epsilon = precision_epsilon(config->precision),
                .norm = config->shift + stencil_norm(config->stencil)};
}

// Brings `state` up to date with a reduction that is still under way.
static void settle(Cg *cg) {
    finish_reduction(cg, engine_mode(cg->level->engine));
}

static double relative(const Cg *cg, double norm) {
    return cg->ff > 0 ? norm / sqrt(cg->ff) : norm;
}

double cg_own_residual(const Cg *cg) {
    return relative(cg, own_residual(cg));
}

// What rounding can add to f - A u itself, with a wide margin.
static double residual_rounding(const Cg *cg) {
    return 8 * cg->epsilon * (sqrt(cg->ff) + cg->norm * cg->state.u_bound);
}

typedef struct {
    double rr;  // the squared norm of f - A u
    double gap; // its distance from the updated r
} Truth;

// Leaves A u in the other time level.
static Truth measure(Cg *cg) {
    level_multiply(cg->level, VECTOR_U);
    const Reduced norms = level_sums(cg->level, PASS_TRUE_RESIDUAL);
    return (Truth){norms.sum[0], sqrt(norms.sum[1])};
}

static double norm_of_u(const Cg *cg) {
    return sqrt(level_sums(cg->level, PASS_NORM).sum[0]);
}

static Truth measure_drift(Cg *cg) {
    settle(cg);
    const Truth truth = measure(cg);
    const Miss drift = {relative(cg, truth.gap),
                        relative(cg, cg->state.r_gap + residual_rounding(cg))};
    if (cg->worst.error <= cg->worst.tolerance &&
        !(drift.error <= drift.tolerance && drift.error < cg->worst.error))
        cg->worst = drift;
    return truth;
}

// r's ghosts are updated and never exchanged, so a single wrong message stays in them, to the bit,
// until r is computed afresh.
static void check_ghosts(Cg *cg) {
    if (cg->checks_ghosts && !cg->ghosts.wrong)
        cg->ghosts = engine_check_ghosts(cg->level->engine, &cg->level->vector[VECTOR_R]);
}

double cg_true_residual(Cg *cg) {
    CgState *state = &cg->state;
    const double rr = measure_drift(cg).rr, latest = residual_of(cg, rr, norm_of_u(cg));
    check_ghosts(cg);
    double earlier = INFINITY;
    if (state->kept) {
        swap_kept(cg);
        const double kept_rr = measure(cg).rr;
        earlier = residual_of(cg, kept_rr, norm_of_u(cg));
        swap_kept(cg);
    }
    state->kept_answers = latest > (state->stalled ? 1 : FAR_WORSE) * earlier;
    return relative(cg, state->kept_answers ? earlier : latest);
}

// `rr` is the true residual only right after a refresh.
static void decide_if_finished(Cg *cg) {
    const bool is_true = cg->state.last_rr == 0;
    const bool converged = cg_own_residual(cg) <= cg->tolerance;
    cg->finished = cg->solving && is_true && (cg->state.stalled || converged || cg->ghosts.wrong);
}

// The other time level holds A u. Takes f - A u as the residual and as the direction.
static void take_true_residual(Cg *cg) {
    cg->state.r_gap = residual_rounding(cg);
    cg->state.w_gap = 8 * cg->epsilon * cg->norm * sqrt(cg->state.rr);
    level_pass(cg->level, engine_mode(cg->level->engine), PASS_REFRESH, 0, 0);
    if (cg->method == METHOD_PIPELINED) {
        level_multiply(cg->level, VECTOR_R);
        cg->state.wr = level_sums(cg->level, PASS_PIPELINE_START).sum[1];
    }
    engine_drain(cg->level->engine);
    cg->needs_refresh = false;
    decide_if_finished(cg);
}

// Rounding takes the updated residual away from the true one, so only the true one can end the
// solve. Short of the tolerance, the method starts again from u for as long as that gains. A try
// that drift cut short, far above the floor, is not judged yet.
static void refresh(Cg *cg, double rr) {
    const CgState was = cg->state;
    const double u = norm_of_u(cg), residual = residual_of(cg, rr, u);
    const double floor = residual_floor(cg, u);
    const bool judged = seems_done(cg) || cg->iterations % cg->patience == 0 || !was.last_rr ||
                        residual < NEAR_FLOOR * floor;
    cg->out_of_reach = relative(cg, floor) > cg->tolerance;
    const bool stalled = cg->hopeless || (judged && !(residual * residual < was.best_rr / 2));
    const double kept = was.kept < residual ? was.kept : 0;
    check_ghosts(cg);
    cg->state = (CgState){.rr = rr,
                          .best_rr = judged ? residual * residual : was.best_rr,
                          .stalled = stalled && relative(cg, residual) > cg->tolerance,
                          .u_bound = u,
                          .lowest = kept ? kept : residual,
                          .kept = kept};
    take_true_residual(cg);
}

static bool may_have_drifted(const Cg *cg) {
    return cg->method == METHOD_PIPELINED && cg->iterations % DRIFT_PERIOD == 0 &&
           cg->state.r_gap > sqrt(cg->state.last_rr);
}

static void refresh_if_needed(Cg *cg) {
    cg->needs_refresh |= cg->iterations % cg->patience == 0;
    if (!cg->needs_refresh && !may_have_drifted(cg))
        return;
    if (cg->singular) { // only rounding has put one there
        settle(cg);
        level_remove_mean(cg->level, VECTOR_U);
    }
    const Truth truth = measure_drift(cg);
    const double harmless =
        fmax(sqrt(cg->state.rr), NEAR_FLOOR * residual_floor(cg, cg->state.u_bound));
    if (cg->needs_refresh || !(truth.gap <= harmless))
        refresh(cg, truth.rr);
}

void cg_start(Cg *cg, bool solving) {
    settle(cg);
    level_copy(cg->level, VECTOR_F, VECTOR_NEW);
    cg->rhs_mean = cg->singular ? level_remove_mean(cg->level, VECTOR_F) : NAN;
    for (int vector = 0; vector < VECTORS; vector++) // u, and so A u in OLD, starts as 0
        if (cg->level->vector[vector] && vector != VECTOR_F)
            level_set_bytes(cg->level, vector, 0);
    cg->solving = solving;
    cg->iterations = 0;
    cg->hopeless = cg->out_of_reach = false;
    cg->worst = (Miss){0};
    cg->ghosts = (GhostCheck){0};
    cg->ff = level_sums(cg->level, PASS_TRUE_RESIDUAL).sum[0];
    cg->state = (CgState){.rr = cg->ff, .best_rr = INFINITY, .lowest = sqrt(cg->ff)};
    take_true_residual(cg);
}

void cg_restore(Cg *cg, const CgState *state) {
    cg->state = *state;
    if (state->kept_answers)
        swap_kept(cg);
}

void cg_resume(Cg *cg, int64_t iterations) {
    cg->iterations = iterations;
    if (!cg->state.lowest) { // the file has none, and a far larger estimate of u
        cg->state.u_bound = norm_of_u(cg);
        cg->state.lowest = own_residual(cg);
    }
    decide_if_finished(cg);
}

int64_t cg_advance(Cg *cg, StepMode mode, int64_t iterations) {
    const int64_t before = cg->iterations;
    while (cg->iterations - before < iterations && !cg->finished) {
        (cg->multigrid                    ? iterate_with_multigrid
         : cg->method == METHOD_PIPELINED ? iterate_pipelined
                                          : iterate)(cg, mode);
        if (cg->solving)
            refresh_if_needed(cg);
    }
    return cg->iterations - before;
}
