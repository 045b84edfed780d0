// A solver's scalars, and what it decides from each global sum. The host or one GPU thread does
// that, with the same bits, and every rank comes to the same result.
#pragma once

#include "physics/saved_state.h"
#include "physics/vectors.h"

typedef struct {
    double sum[MAX_SUMS];
    double largest; // magnitude of any term of the first
} Reduced;

typedef struct {
    Factors factors; // for the passes that follow the latest decision
    double maximum;  // the latest of `reduce_every`

    // Conjugate gradients.
    Method method;
    bool multigrid;
    bool solving;                    // or else its steps are only for timing, and never end
    double tolerance, epsilon, norm; // the last is A's
    double ff;                       // f . f
    CgState state;
    double z_norm; // of the V-cycle's latest result
    int64_t iterations;
    bool unreduced;     // the pipelined method's last pass has left its sums
    bool needs_refresh; // from then on, queued iterations change neither u nor these scalars
    bool hopeless;
} Scalars;

typedef enum {
    DECIDE_NOTHING,
    DECIDE_MAXIMUM,
    DECIDE_SEARCH,   // from z . r and z . z
    DECIDE_LENGTH,   // from p . A p
    DECIDE_RESIDUAL, // from r . r
    DECIDE_SETTLE,   // from r . r and A r . r, between two pipelined iterations
    DECIDE_PIPELINE, // the same, and then begins the next
} Decision;

// Times the lowest residual: above the first an earlier u is kept, and above the second it answers.
enum { WORSE = 2, FAR_WORSE = 10 };

// Libraries round hypot() differently.
HOST_AND_DEVICE double in_quadrature(double a, double b) {
    return sqrt(a * a + b * b);
}

// What rounding adds to f - A u as it is computed, so no smaller residual can be claimed.
HOST_AND_DEVICE double residual_floor(const Scalars *cg, double u) {
    return cg->epsilon / 4 * cg->norm * u;
}

HOST_AND_DEVICE double residual_of(const Scalars *cg, double rr, double u) {
    return isnan(rr) ? (double)INFINITY : fmax(sqrt(rr), residual_floor(cg, u));
}

HOST_AND_DEVICE double own_residual(const Scalars *cg) {
    return residual_of(cg, cg->state.rr, cg->state.u_bound);
}

// Below the precision's epsilon the updated residual goes on falling, but means nothing.
HOST_AND_DEVICE double goal_rr(const Scalars *cg) {
    const double goal = fmax(cg->tolerance, cg->epsilon);
    return goal * goal * cg->ff;
}

HOST_AND_DEVICE bool seems_done(const Scalars *cg) {
    return cg->solving && !(cg->state.rr > goal_rr(cg));
}

// Follows what rounding puts between the updated vectors and f - A u, A p, A r and A s, after Cools
// and others (2018). The plain method has only the first of these gaps, whose parts are
// independent.
HOST_AND_DEVICE void follow_rounding(Scalars *cg, double alpha, double beta, double p) {
    CgState *state = &cg->state;
    const double a = cg->norm, roundings = 8 * cg->epsilon, r = sqrt(state->rr);
    state->p_bound = p;
    state->u_bound += alpha * p;
    if (cg->method == METHOD_PIPELINED) {
        state->z_gap = beta * state->z_gap + roundings * a * a * p;
        state->s_gap = beta * state->s_gap + state->w_gap + roundings * a * p;
        state->w_gap += alpha * state->z_gap + roundings * a * (r + alpha * a * p);
    }
    state->r_gap =
        in_quadrature(state->r_gap + alpha * state->s_gap, roundings * (r + a * state->u_bound));
}

// `rr` has just become that of the next u. The plain method has not taken that step yet.
HOST_AND_DEVICE void keep_if_worse(Scalars *cg) {
    CgState *state = &cg->state;
    const double residual = own_residual(cg);
    if (!cg->solving)
        return;
    if (residual + state->r_gap < state->kept) {
        state->kept = 0;
    } else if (!state->kept && residual > fmin(WORSE * state->lowest, sqrt(cg->ff))) {
        state->kept =
            residual_of(cg, state->last_rr, state->u_bound - state->alpha * state->p_bound);
        cg->factors.keeps = true;
        cg->factors.last_alpha = state->alpha;
    }
    state->lowest = fmin(state->lowest, residual);
}

// The share of the last direction in the next. `now` and `before` are r . r, or z . r.
HOST_AND_DEVICE double choose_beta(const Scalars *cg, double now, double before) {
    return cg->solving && cg->state.last_rr > 0 ? now / before : 0;
}

// Steps that are only timed take a fixed, small length. Every vector then changes, so a wrong halo
// shows, but none grows or decays much.
HOST_AND_DEVICE double choose_alpha(const Scalars *cg, double curvature) {
    return !cg->solving ? 0x1p-12 / cg->norm
                        : (cg->multigrid ? cg->state.wr : cg->state.rr) / curvature;
}

// Unless the method breaks down, and must refresh instead.
HOST_AND_DEVICE void begin_iteration(Scalars *cg, double curvature, double beta) {
    CgState *state = &cg->state;
    const double alpha = choose_alpha(cg, curvature);
    // The norm of p. Without a preconditioner, r is orthogonal to the last one.
    const double p = cg->multigrid ? cg->z_norm + beta * state->p_bound
                                   : in_quadrature(sqrt(state->rr), beta * state->p_bound);
    // u only grows. Once its rounding alone is far above the lowest residual, no later u is better.
    cg->hopeless = cg->solving && curvature > 0 &&
                   !(residual_floor(cg, state->u_bound + alpha * p) <= FAR_WORSE * state->lowest);
    cg->factors.halted = cg->needs_refresh = cg->hopeless || (cg->solving && !(curvature > 0));
    if (cg->needs_refresh)
        return;
    follow_rounding(cg, alpha, beta, p);
    state->last_rr = state->rr;
    cg->factors.alpha = state->alpha = alpha;
    cg->factors.beta = beta;
    cg->iterations++;
}

HOST_AND_DEVICE void settle_pipeline(Scalars *cg, Reduced dots) {
    if (!cg->unreduced)
        return;
    cg->unreduced = false;
    cg->state.rr = dots.sum[0];
    cg->state.wr = dots.sum[1];
    keep_if_worse(cg);
}

HOST_AND_DEVICE void begin_pipelined(Scalars *cg) {
    const CgState *state = &cg->state;
    const double beta = choose_beta(cg, state->rr, state->last_rr);
    cg->factors.halted = cg->needs_refresh = seems_done(cg);
    if (!cg->needs_refresh)
        begin_iteration(cg, state->wr - (beta > 0 ? beta * state->rr / state->alpha : 0), beta);
    cg->unreduced = !cg->needs_refresh;
}

HOST_AND_DEVICE void decide(Scalars *scalars, Decision decision, Reduced reduced) {
    CgState *state = &scalars->state;
    Factors *factors = &scalars->factors;
    factors->keeps = false;
    factors->halted = scalars->needs_refresh;
    switch (factors->halted ? DECIDE_NOTHING : decision) {
    case DECIDE_NOTHING:
        break;
    case DECIDE_MAXIMUM:
        scalars->maximum = reduced.largest;
        break;
    case DECIDE_SEARCH:
        factors->beta = choose_beta(scalars, reduced.sum[0], state->wr);
        state->wr = reduced.sum[0];
        scalars->z_norm = sqrt(reduced.sum[1]);
        break;
    case DECIDE_LENGTH:
        begin_iteration(scalars, reduced.sum[0],
                        scalars->multigrid ? factors->beta
                                           : choose_beta(scalars, state->rr, state->last_rr));
        break;
    case DECIDE_RESIDUAL: // u still follows
        state->rr = reduced.sum[0];
        keep_if_worse(scalars);
        factors->beta = choose_beta(scalars, state->rr, state->last_rr);
        scalars->needs_refresh = seems_done(scalars);
        break;
    case DECIDE_SETTLE:
        settle_pipeline(scalars, reduced);
        factors->halted = true;
        break;
    case DECIDE_PIPELINE:
        settle_pipeline(scalars, reduced);
        begin_pipelined(scalars);
        break;
    }
}

HOST_AND_DEVICE Reduced reduced_of(const Total total[MAX_SUMS]) {
    const Reduced reduced = {{total_value(&total[0]), total_value(&total[1])}, total[0].largest};
    return reduced;
}
