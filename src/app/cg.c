#include "app/cg.h"

// Ghosts and all. The other time level is free between two iterations.
static void multiply_into_old(const Cg *cg, void *vector) {
    const Layout *layout = engine_info(cg->engine)->options.plan->layout;
    const Sweep all = {layout, .steps = 1, .box_count = 1, .box = {box_of_size(layout->size)}};
    engine_fill_ghosts_of(cg->engine, vector);
    cg->kernels->step.sweep(&cg->kernels->step, LANE_BULK, &all, vector,
                            engine_array(cg->engine, 0, 1));
    engine_fill_ghosts_of(cg->engine, engine_array(cg->engine, 0, 1));
}

void cg_multiply_u(Cg *cg) {
    multiply_into_old(cg, cg->vector[VECTOR_U]);
}

// Follows the most that rounding can have put between the updated vectors and f - A u, A p, A r and
// A s, after Cools and others (2018). The plain method has only the first of these gaps.
static void bound_rounding(Cg *cg, double alpha, double beta) {
    CgState *state = &cg->state;
    const double a = cg->norm, roundings = 8 * cg->epsilon, r = sqrt(state->last_rr);
    const double p = state->p_bound = r + beta * state->p_bound;
    state->u_bound += alpha * p;
    if (cg->method == METHOD_PIPELINED) {
        state->z_gap = beta * state->z_gap + roundings * a * a * p;
        state->s_gap = beta * state->s_gap + state->w_gap + roundings * a * p;
        state->w_gap += alpha * state->z_gap + roundings * a * (r + alpha * a * p);
    }
    state->r_gap += alpha * state->s_gap + roundings * (r + a * (state->u_bound + alpha * p));
}

// Below the precision's epsilon the updated residual goes on falling, but means nothing.
static bool seems_done(const Cg *cg) {
    const double goal = fmax(cg->tolerance, cg->epsilon);
    return !(cg->state.rr > goal * goal * cg->ff);
}

// Steps that are only timed take a fixed, small length. Every vector then changes, so a wrong halo
// shows, but none grows or decays much.
static double choose_alpha(const Cg *cg, double curvature) {
    return cg->solving ? cg->state.rr / curvature : 0x1p-12 / cg->norm;
}

static double choose_beta(const Cg *cg) {
    return cg->solving && cg->state.last_rr > 0 ? cg->state.rr / cg->state.last_rr : 0;
}

static void count_iteration(Cg *cg, double alpha, double beta) {
    cg->state.last_rr = cg->state.rr;
    cg->state.alpha = alpha;
    bound_rounding(cg, alpha, beta);
    cg->iterations++;
}

// The step has given A p, and has summed p . A p on the way.
static bool iterate(Epilogue *epilogue, StepMode mode, int steps) {
    (void)steps;
    Cg *cg = (Cg *)epilogue;
    reduction_start(cg->reduction, mode);
    const double curvature = reduction_finish(cg->reduction, mode).sum[0];
    cg->needs_refresh = cg->solving && !(curvature > 0);
    if (cg->needs_refresh)
        return true;
    const double alpha = choose_alpha(cg, curvature);
    count_iteration(cg, alpha, choose_beta(cg));
    cg->state.rr = reduction_run(cg->reduction, mode, PASS_RESIDUAL, alpha).sum[0];
    reduction_pass(cg->reduction, mode, PASS_DIRECTION, alpha, choose_beta(cg));
    cg->needs_refresh = cg->solving && seems_done(cg);
    return true;
}

static void finish_reduction(Cg *cg, StepMode mode) {
    if (!reduction_pending(cg->reduction))
        return;
    const Reduced dots = reduction_finish(cg->reduction, mode);
    cg->state.rr = dots.sum[0];
    cg->state.wr = dots.sum[1];
}

// The step has given A w, while the last iteration's reduction was under way.
static bool iterate_pipelined(Epilogue *epilogue, StepMode mode, int steps) {
    (void)steps;
    Cg *cg = (Cg *)epilogue;
    const CgState *state = &cg->state;
    finish_reduction(cg, mode);
    const double beta = choose_beta(cg);
    const double curvature = state->wr - (beta > 0 ? beta * state->rr / state->alpha : 0);
    cg->needs_refresh = cg->solving && (seems_done(cg) || !(curvature > 0));
    if (cg->needs_refresh)
        return false;
    const double alpha = choose_alpha(cg, curvature);
    reduction_pass(cg->reduction, mode, PASS_PIPELINE, alpha, beta);
    reduction_start(cg->reduction, mode);
    count_iteration(cg, alpha, beta);
    return true;
}

Cg cg_create(const Config *config) {
    const bool pipelined = config->solver == METHOD_PIPELINED;
    return (Cg){.epilogue = {pipelined ? iterate_pipelined : iterate, 1, pipelined,
                             pipelined ? "Give each rank a larger box, whose stencil hides more."
                                       : "Try solver=pipelined, which has one reduction a step in "
                                         "place of two, and overlaps it with the stencil."},
                .method = config->solver,
                .tolerance = config->tolerance,
                .epsilon = precision_epsilon(config->precision),
                .norm = config->shift + stencil_norm(config->stencil)};
}

void cg_settle(Cg *cg) {
    finish_reduction(cg, engine_mode(cg->engine));
}

static double relative(const Cg *cg, double norm) {
    return cg->ff > 0 ? norm / sqrt(cg->ff) : norm;
}

// What rounding can add to f - A u itself.
static double residual_rounding(const Cg *cg) {
    return 8 * cg->epsilon * (sqrt(cg->ff) + cg->norm * cg->state.u_bound);
}

// The squared norm of f - A u. Leaves A u in the other time level.
static double true_rr(Cg *cg) {
    cg_settle(cg);
    cg_multiply_u(cg);
    const Reduced norms = reduction_of(cg->reduction, PASS_TRUE_RESIDUAL);
    const Drift drift = {relative(cg, sqrt(norms.sum[1])),
                         relative(cg, cg->state.r_gap + residual_rounding(cg))};
    if (cg->worst.gap <= cg->worst.allowed &&
        (drift.gap > drift.allowed || drift.gap >= cg->worst.gap))
        cg->worst = drift;
    return norms.sum[0];
}

double cg_true_residual(Cg *cg) {
    return relative(cg, sqrt(true_rr(cg)));
}

static bool has_converged(const Cg *cg) {
    return relative(cg, sqrt(cg->state.rr)) <= cg->tolerance;
}

// The other time level holds A u. Takes f - A u as the residual and as the direction.
static void take_true_residual(Cg *cg, double rr) {
    const StepMode mode = engine_mode(cg->engine);
    cg->state = (CgState){.rr = rr,
                          .best_rr = cg->state.best_rr,
                          .stalled = cg->state.stalled,
                          .u_bound = cg->state.u_bound,
                          .r_gap = residual_rounding(cg),
                          .w_gap = 8 * cg->epsilon * cg->norm * sqrt(rr)};
    reduction_pass(cg->reduction, mode, PASS_REFRESH, 0, 0);
    if (cg->method == METHOD_PIPELINED) {
        multiply_into_old(cg, cg->vector[VECTOR_R]);
        cg->state.wr = reduction_of(cg->reduction, PASS_PIPELINE_START).sum[1];
    }
    engine_drain(cg->engine);
    cg->needs_refresh = false;
    cg_resume(cg);
}

// Rounding takes the updated residual away from the true one, so only the true one can end the
// solve. Short of the tolerance, the method starts again from u for as long as that gains.
static void refresh(Cg *cg) {
    const double rr = true_rr(cg), best = cg->state.best_rr;
    cg->state.best_rr = rr;
    cg->state.stalled = !(rr < best / 2);
    take_true_residual(cg, rr);
}

void cg_start(Cg *cg, bool solving) {
    Device *device = cg->kernels->device;
    const size_t bytes = layout_bytes(engine_info(cg->engine)->options.plan->layout);
    cg_settle(cg);
    engine_drain(cg->engine);
    for (int vector = 0; vector < VECTORS; vector++)
        if (cg->vector[vector])
            device->set_bytes(device, cg->vector[vector], 0, bytes);
    device->set_bytes(device, engine_array(cg->engine, 0, 1), 0, bytes); // A u
    device->copy(device, LANE_BULK, cg->vector[VECTOR_F], engine_array(cg->engine, 0, 0), bytes);
    cg->solving = solving;
    cg->worst = (Drift){0};
    cg->state = (CgState){.best_rr = INFINITY};
    cg->ff = reduction_of(cg->reduction, PASS_TRUE_RESIDUAL).sum[0];
    take_true_residual(cg, cg->ff);
}

// `rr` is the true residual only right after a refresh.
void cg_resume(Cg *cg) {
    const bool is_true = cg->state.last_rr == 0;
    cg->finished = cg->solving && is_true && (cg->state.stalled || has_converged(cg));
}

int64_t cg_advance(Cg *cg, int64_t iterations) {
    const int64_t before = cg->iterations;
    while (cg->iterations - before < iterations && !cg->finished) {
        engine_advance(cg->engine, 1);
        if (cg->needs_refresh)
            refresh(cg);
    }
    return cg->iterations - before;
}
