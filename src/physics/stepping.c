#include "physics/stepping.h"

#define FEWER_MAXIMA "Raise reduce_every, or give each rank a larger box."
#define SOLVES                                                                                     \
    .keys = {"tolerance", "solver", "preconditioner"}, .converges = true, .levels = 1,             \
    .no_fuse = "each iteration needs the reductions of the one before",                            \
    .no_variables = "it solves one system"

static const StepTraits TRAITS[] = {
    [FIRST_ORDER] = {.keys = {"reduce_every"},
                     .levels = 1,
                     .values_moved = 2,
                     .advice = FEWER_MAXIMA},
    [SECOND_ORDER] = {.keys = {"reduce_every", "speed"},
                      .grows_at_limit = true,
                      .levels = 2,
                      .state = {"previous"},
                      .values_moved = 3,
                      .advice = FEWER_MAXIMA},
    // It passes over p and A p, then r and A p, then u, p and r.
    [ITERATIVE] = {SOLVES, .state = {"r", "p"}, .values_moved = 10, .reductions = 2,
                   .advice = "Try solver=pipelined, which has one reduction a step in place of "
                             "two, and overlaps it with the stencil."}};

// One pass after the stencil reads seven vectors and writes six.
static const StepTraits PIPELINED = {SOLVES,
                                     .state = {"r", "w", "p", "s", "z"},
                                     .values_moved = 15,
                                     .reductions = 1,
                                     .pipelined = true,
                                     .advice =
                                         "Give each rank a larger box, whose stencil hides more."};

// An iteration moves 39 values on the finest level, and a seventh of a level's 29 on the others.
static const StepTraits MULTIGRID = {SOLVES, .state = {"r", "p"}, .values_moved = 43,
                                     .reductions = 3, .advice = "Give each rank a larger box."};

const StepTraits *stepping_traits(EquationKind equation, Method method,
                                  Preconditioner preconditioner) {
    const Stepping stepping = equation_stepping(equation);
    if (stepping == ITERATIVE && preconditioner == PRECONDITIONER_MULTIGRID)
        return &MULTIGRID;
    return stepping == ITERATIVE && method == METHOD_PIPELINED ? &PIPELINED : &TRAITS[stepping];
}
