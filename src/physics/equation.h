// The table of equations, and the problem that a run solves with one of them.
#pragma once

#include "grid/decomposition.h"
#include "physics/stencil.h"

// Each row's file, NAME.h, defines NAME_update(), NAME_largest_alpha() and NAME_mode(). update.h
// includes it. The rest of a row is the start of its `Equation`.
#define FOR_EACH_EQUATION(ROW)                                                                     \
    ROW(EQUATION_DIFFUSION, diffusion, .values_moved = 2, .computes_faces = true, .fuses = true)

#define EQUATION_ID(id, ...) id,
typedef enum { FOR_EACH_EQUATION(EQUATION_ID) EQUATION_COUNT } EquationKind;

// A mode after some steps, over its size at step 0.
typedef struct {
    double size;
    double summed_size; // over all the steps so far, which bounds what rounding has added
} ModeGrowth;

typedef struct {
    int values_moved;    // to and from memory, per cell and unfused step
    bool computes_faces; // straight into the messages, which allows edge stores
    bool fuses;          // several steps in one pass, where the backend has such a kernel
    double (*largest_alpha)(Stencil stencil); // at which no mode grows
    ModeGrowth (*mode)(double alpha, double eigenvalue, double steps);
} Equation;

extern const Equation EQUATIONS[EQUATION_COUNT];

// What a kernel is compiled for.
typedef struct {
    EquationKind equation;
    Stencil stencil;
} Scheme;

typedef enum { PRECISION_DOUBLE, PRECISION_SINGLE } Precision;
typedef enum { INITIAL_MODES, INITIAL_GAUSSIAN, INITIAL_RANDOM, INITIAL_FILE } Initial;

static inline size_t precision_bytes(Precision precision) {
    return precision == PRECISION_DOUBLE ? sizeof(double) : sizeof(float);
}

typedef struct {
    Scheme scheme;
    Precision precision;
    double alpha;
    Domain domain;
    Initial initial;
    int64_t seed;
} Problem;
