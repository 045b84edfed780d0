// The table of equations, and the problem that a run solves with one of them.
#pragma once

#include "grid/decomposition.h"
#include "physics/stencil.h"

#include <float.h>

// What becomes of F(u), the value that an equation's update gives each cell. Verification of the
// last two kinds assumes the operators of `wave` and `poisson`.
typedef enum {
    FIRST_ORDER,  // it is the next u
    SECOND_ORDER, // times a weight from `speed`, it is u's second difference in time: leapfrog.h
    ITERATIVE,    // F is a positive definite operator, and the steps solve F(u) = f: vectors.h
} Stepping;

// Each row's file, NAME.h, defines NAME_update(); make has update.h include it. The rest of a row
// is its `Equation`. docs/extending.md walks through adding one.
#define FOR_EACH_EQUATION(ROW)                                                                     \
    ROW(EQUATION_DIFFUSION, diffusion, FIRST_ORDER, .parameter = "alpha", .scale = stencil_scale,  \
        .limit = diffusion_limit, .mode = diffusion_mode, .conserves = true)                       \
    ROW(EQUATION_WAVE, wave, SECOND_ORDER, .parameter = "courant", .limit = wave_limit,            \
        .mode = wave_mode)                                                                         \
    ROW(EQUATION_POISSON, poisson, ITERATIVE, .parameter = "shift", .mode = poisson_mode)

#define EQUATION_ID(id, ...) id,
#define EQUATION_NAME(id, name, ...) #name,
#define EQUATION_STEPPING(id, name, stepping, ...) equation == (id) ? (stepping):

typedef enum { FOR_EACH_EQUATION(EQUATION_ID) EQUATION_COUNT } EquationKind;

static const char *const EQUATION_NAMES[] = {FOR_EACH_EQUATION(EQUATION_NAME) NULL};

// Inline, so that a kernel which is compiled for one equation sees a constant.
#ifdef __CUDACC__
#define CONSTANT_FUNCTION __host__ __device__ constexpr
#else
#define CONSTANT_FUNCTION static inline
#endif

CONSTANT_FUNCTION Stepping equation_stepping(EquationKind equation) {
    return FOR_EACH_EQUATION(EQUATION_STEPPING) FIRST_ORDER;
}

// With edge stores, faces are computed twice. A step that is taken in place cannot be.
CONSTANT_FUNCTION bool equation_has_edge_stores(EquationKind equation) {
    return equation_stepping(equation) != SECOND_ORDER;
}

// A GPU's sweep stores thick faces itself, faster than it could compute them twice.
CONSTANT_FUNCTION bool gpu_has_edge_stores(EquationKind equation, Stencil stencil) {
    return equation_has_edge_stores(equation) && stencil_spec(stencil).radius == 1;
}

// A mode after some steps, over its size at step 0.
typedef struct {
    double size;
    double summed_size; // over all the steps so far, which bounds what rounding has added
} ModeGrowth;

// All but the first are optional.
typedef struct {
    const char *parameter;                              // the key whose value the update gets
    double (*scale)(Stencil stencil, double parameter); // what it gets in place of that
    double (*limit)(Stencil stencil);                   // the parameter up to which no mode grows
    ModeGrowth (*mode)(double parameter, double eigenvalue, double steps); // the closed form
    bool conserves; // the sum of all cells, unless a wall is dirichlet
} Equation;

extern const Equation EQUATIONS[EQUATION_COUNT];

// Whether a mirrored or negated field gives exactly the mirrored or negated result. Only then do
// fused steps keep the ghosts at a wall right.
bool equation_is_symmetric(EquationKind equation);

// What a kernel is compiled for.
typedef struct {
    EquationKind equation;
    Stencil stencil;
} Scheme;

typedef enum { PRECISION_DOUBLE, PRECISION_SINGLE } Precision;
typedef enum { INITIAL_MODES, INITIAL_GAUSSIAN, INITIAL_RANDOM, INITIAL_FILE } Initial;
typedef enum { SPEED_UNIFORM, SPEED_LAYERS, SPEED_FILE } Speed;
typedef enum { PRECONDITIONER_NONE, PRECONDITIONER_MULTIGRID } Preconditioner;
typedef enum { METHOD_CG, METHOD_PIPELINED } Method;

static inline size_t precision_bytes(Precision precision) {
    return precision == PRECISION_DOUBLE ? sizeof(double) : sizeof(float);
}

static inline double precision_epsilon(Precision precision) {
    return precision == PRECISION_DOUBLE ? DBL_EPSILON : FLT_EPSILON;
}

typedef struct {
    Scheme scheme;
    Precision precision;
    double parameter;
    Domain domain;
    int64_t seed;
} Problem;

// The second argument of the equation's update.
double problem_scale(const Problem *problem);
