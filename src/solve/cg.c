// The iterations, and the refreshes between them. physics/scalars.h has what each sum decides.
#include "solve/cg.h"

// Solves reach some two to five times the rounding error of the residual itself.
static const double NEAR_FLOOR = 10;

// The pipelined method looks at the true residual this often, once its own may have drifted.
enum { DRIFT_PERIOD = 16 };

// From the direction p in NEW to the next r. u has yet to follow.
static void step_along_direction(Level *level, StepMode mode) {
    engine_follow_bulk(level->engine, mode);
    mode.adds_sums = true;
    level_apply(level, mode); // A p, which sums p . A p on the way
    reduction_decide(level->reduction, mode, DECIDE_LENGTH);
    level_decided_pass(level, mode, PASS_RESIDUAL);
    reduction_decide(level->reduction, mode, DECIDE_RESIDUAL);
}

// Between two iterations NEW is p.
static void iterate(Level *level, StepMode mode) {
    step_along_direction(level, mode);
    level_decided_pass(level, mode, PASS_DIRECTION);
}

// The V-cycle needs both time levels, so p has a vector of its own.
static void iterate_with_multigrid(Level *level, Multigrid *multigrid, StepMode mode) {
    multigrid_cycle(multigrid, mode);
    reduction_decide(level->reduction, mode, DECIDE_SEARCH);
    level_decided_pass(level, mode, PASS_SEARCH);
    step_along_direction(level, mode);
    level_decided_pass(level, mode, PASS_ADVANCE);
}

// Here NEW is w = A r, and the sums are those of the last iteration's pass.
static void iterate_pipelined(Level *level, StepMode mode) {
    engine_follow_bulk(level->engine, mode);
    reduction_start(level->reduction, mode, DECIDE_PIPELINE, true);
    level_apply(level, mode); // A w
    reduction_finish(level->reduction, mode);
    level_decided_pass(level, mode, PASS_PIPELINE);
}

void cg_queue(Cg *cg, StepMode mode) {
    mode.adds_sums = false;
    if (cg->multigrid)
        iterate_with_multigrid(cg->level, cg->multigrid, mode);
    else if (cg->now->method == METHOD_PIPELINED)
        iterate_pipelined(cg->level, mode);
    else
        iterate(cg->level, mode);
}

Cg cg_create(const Config *config, Level *level) {
    level->scalars = (Scalars){.method = config->solver,
                               .multigrid = config_has_multigrid(config),
                               .tolerance = config->tolerance,
                               .epsilon = precision_epsilon(config->precision),
                               .norm = config->shift + stencil_norm(config->stencil)};
    return (Cg){.level = level,
                .now = &level->scalars,
                .singular = config_is_singular(config),
                .checks_ghosts = config->verify};
}

static int64_t grid_edge(const Cg *cg) {
    return longest_edge(cg->level->plan->domain.grid);
}

// Iterations between refreshes, if nothing else asks for one: several times what theory allows.
static int64_t patience(const Cg *cg) {
    return 1000 + 200 * grid_edge(cg);
}

// Takes in the sums that the pipelined method's last pass has left.
static void settle(Cg *cg) {
    Level *level = cg->level;
    if (!cg->now->unreduced)
        return;
    reduction_send(level->reduction);
    reduction_decide(level->reduction, engine_mode(level->engine), DECIDE_SETTLE);
    level_decided_pass(level, engine_mode(level->engine), PASS_PIPELINE); // at most keeps u
    reduction_fetch(level->reduction);
}

static void swap_kept(Cg *cg) {
    Level *level = cg->level;
    level_copy(level, VECTOR_OLD, VECTOR_U);
    level_copy(level, VECTOR_U, VECTOR_KEPT);
    level_copy(level, VECTOR_KEPT, VECTOR_OLD);
}

static double relative(const Cg *cg, double norm) {
    return cg->now->ff > 0 ? norm / sqrt(cg->now->ff) : norm;
}

double cg_own_residual(const Cg *cg) {
    return relative(cg, own_residual(cg->now));
}

// What rounding can add to f - A u itself, with a wide margin.
static double residual_rounding(const Scalars *now) {
    return 8 * now->epsilon * (sqrt(now->ff) + now->norm * now->state.u_bound);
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
                        relative(cg, cg->now->state.r_gap + residual_rounding(cg->now))};
    if (cg->worst.error <= cg->worst.tolerance &&
        !(drift.error <= drift.tolerance && drift.error < cg->worst.error))
        cg->worst = drift;
    return truth;
}

// r's ghosts are updated and never exchanged, so a single wrong message stays in them, to the bit,
// until r is computed afresh.
static void check_ghosts(Cg *cg, int vector) {
    if (cg->checks_ghosts && !cg->ghosts.wrong)
        cg->ghosts =
            engine_check_ghosts(cg->level->engine, (void *[]){level_vector(cg->level, vector)});
}

double cg_true_residual(Cg *cg) {
    CgState *state = &cg->now->state;
    check_ghosts(cg, cg->unchecked ? VECTOR_OLD : VECTOR_R);
    cg->unchecked = false;
    const double rr = measure_drift(cg).rr, latest = residual_of(cg->now, rr, norm_of_u(cg));
    double earlier = INFINITY;
    if (state->kept) {
        swap_kept(cg);
        const double kept_rr = measure(cg).rr;
        earlier = residual_of(cg->now, kept_rr, norm_of_u(cg));
        swap_kept(cg);
    }
    state->kept_answers = latest > (state->stalled ? 1 : FAR_WORSE) * earlier;
    return relative(cg, state->kept_answers ? earlier : latest);
}

// `rr` is the true residual only right after a refresh.
static bool has_finished(const Cg *cg) {
    const Scalars *now = cg->now;
    const bool is_true = now->state.last_rr == 0, converged = cg_own_residual(cg) <= now->tolerance;
    return now->solving && is_true && (now->state.stalled || converged || cg->ghosts.wrong);
}

// The other time level holds A u. Takes f - A u as the residual and as the direction. The last
// check of a solve's ghosts is left to verification, so that it is not timed.
static void take_true_residual(Cg *cg) {
    Scalars *now = cg->now;
    const bool pipelined = now->method == METHOD_PIPELINED;
    now->state.r_gap = residual_rounding(now);
    now->state.w_gap = 8 * now->epsilon * now->norm * sqrt(now->state.rr);
    level_pass(cg->level, engine_mode(cg->level->engine), PASS_REFRESH, 0, 0);
    cg->unchecked = has_finished(cg) && !pipelined;
    if (now->iterations && !cg->unchecked)
        check_ghosts(cg, VECTOR_OLD);
    if (pipelined) {
        level_multiply(cg->level, VECTOR_R);
        now->state.wr = level_sums(cg->level, PASS_PIPELINE_START).sum[1];
    }
    engine_drain(cg->level->engine);
    now->needs_refresh = false;
    cg->finished = has_finished(cg);
}

// Rounding takes the updated residual away from the true one, so only the true one can end the
// solve. Short of the tolerance, the method starts again from u for as long as that gains. A try
// that drift cut short, far above the floor, is not judged yet.
static void refresh(Cg *cg, double rr) {
    Scalars *now = cg->now;
    const CgState was = now->state;
    const double u = norm_of_u(cg), residual = residual_of(now, rr, u);
    const double floor = residual_floor(now, u);
    const bool judged = seems_done(now) || now->iterations % patience(cg) == 0 || !was.last_rr ||
                        residual < NEAR_FLOOR * floor;
    cg->out_of_reach = relative(cg, floor) > now->tolerance;
    const bool stalled = now->hopeless || (judged && !(residual * residual < was.best_rr / 2));
    const double kept = was.kept < residual ? was.kept : 0;
    now->state = (CgState){.rr = rr,
                           .best_rr = judged ? residual * residual : was.best_rr,
                           .stalled = stalled && relative(cg, residual) > now->tolerance,
                           .u_bound = u,
                           .lowest = kept ? kept : residual,
                           .kept = kept};
    take_true_residual(cg);
}

static void refresh_if_needed(Cg *cg) {
    const Scalars *now = cg->now;
    const bool needed = now->needs_refresh || now->iterations % patience(cg) == 0;
    const bool may_have_drifted = now->method == METHOD_PIPELINED &&
                                  now->iterations % DRIFT_PERIOD == 0 &&
                                  now->state.r_gap > sqrt(now->state.last_rr);
    if (!needed && !may_have_drifted)
        return;
    if (cg->singular) { // only rounding has put one there
        settle(cg);
        level_remove_mean(cg->level, VECTOR_U);
        if (now->state.kept)
            level_remove_mean(cg->level, VECTOR_KEPT);
    }
    const Truth truth = measure_drift(cg);
    const double harmless =
        fmax(sqrt(now->state.rr), NEAR_FLOOR * residual_floor(now, now->state.u_bound));
    if (needed || !(truth.gap <= harmless))
        refresh(cg, truth.rr);
}

// Rounding leaves a constant in r, of at most `r_gap`, which no iteration of a singular solve can
// reduce. The V-cycle magnifies it as it does the longest wave, until it misleads the search.
static bool may_magnify_constant(const Cg *cg) {
    return cg->singular && cg->multigrid;
}

// A finished solve too, since a restart may take it further.
static void remove_constant_if_needed(Cg *cg) {
    const CgState *state = &cg->now->state;
    if (may_magnify_constant(cg) && state->r_gap * (double)grid_edge(cg) > sqrt(state->rr))
        level_remove_mean(cg->level, VECTOR_R);
}

void cg_start(Cg *cg, bool solving) {
    Scalars *now = cg->now;
    settle(cg);
    level_copy(cg->level, VECTOR_F, VECTOR_NEW);
    cg->rhs_mean = cg->singular ? level_remove_mean(cg->level, VECTOR_F) : NAN;
    for (int vector = 0; vector < VECTORS; vector++) // u, and so A u in OLD, starts as 0
        if (cg->level->vector[vector] && vector != VECTOR_F)
            level_set_bytes(cg->level, vector, 0);
    now->solving = solving;
    now->iterations = 0;
    now->hopeless = cg->out_of_reach = false;
    cg->worst = (Miss){0};
    cg->ghosts = (GhostCheck){0};
    now->ff = level_sums(cg->level, PASS_TRUE_RESIDUAL).sum[0];
    now->state = (CgState){.rr = now->ff, .best_rr = INFINITY, .lowest = sqrt(now->ff)};
    take_true_residual(cg);
}

void cg_restore(Cg *cg, const CgState *state) {
    cg->now->state = *state;
    if (state->kept_answers)
        swap_kept(cg);
}

void cg_resume(Cg *cg, int64_t iterations) {
    Scalars *now = cg->now;
    now->iterations = iterations;
    if (!now->state.lowest) { // the file has none, and a far larger estimate of u
        now->state.u_bound = norm_of_u(cg);
        now->state.lowest = own_residual(now);
    }
    cg->unchecked = false;
    cg->finished = has_finished(cg);
}

// How many to queue before the host looks again. It may have to refresh at certain counts. And any
// that follow convergence are time lost, so it stops where the rate so far would converge. All
// ranks must come to one count, and unlike log(), logb() is exact.
static int64_t iterations_ahead(const Cg *cg, int64_t most) {
    if (may_magnify_constant(cg))
        return 1;
    const Scalars *now = cg->now;
    const double rr = now->state.rr, fallen = logb(now->ff / rr);
    const double to_go = fallen > 0 ? (double)now->iterations * logb(rr / goal_rr(now)) / fallen
                                    : (double)now->iterations;
    most = smaller(most, patience(cg) - now->iterations % patience(cg));
    if (now->method == METHOD_PIPELINED)
        most = smaller(most, DRIFT_PERIOD - now->iterations % DRIFT_PERIOD);
    return (int64_t)fmax(1, fmin((double)most, to_go));
}

int64_t cg_advance(Cg *cg, StepMode mode, int64_t iterations) {
    Level *level = cg->level;
    const int64_t batch = engine_info(level->engine)->batch_steps;
    int64_t taken = 0;
    while (taken < iterations && !cg->finished) {
        const int64_t before = cg->now->iterations, most = smaller(batch, iterations - taken);
        reduction_send(level->reduction);
        engine_advance(level->engine, mode, cg->now->solving ? iterations_ahead(cg, most) : most);
        if (mode.parts != PARTS_EXCHANGE) // which decides nothing
            reduction_fetch(level->reduction);
        taken += cg->now->solving ? cg->now->iterations - before : most;
        if (cg->now->solving) {
            refresh_if_needed(cg);
            remove_constant_if_needed(cg);
        }
    }
    return taken;
}
