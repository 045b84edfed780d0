// What a restart needs beside the fields: the numbers that conjugate gradients carry from one
// iteration to the next. An output stores each under its name. A refresh replaces the updated
// residual r with f - A u, and starts again from u.
#pragma once

#include "physics/formula.h"

#include <stddef.h>
#include <string.h>

// clang-format off
#define FOR_EACH_CG_NUMBER(NUMBER) \
    NUMBER(rr)      /* r . r */ \
    NUMBER(wr)      /* A r . r for the pipelined method, and z . r for multigrid */ \
    NUMBER(last_rr) /* r . r an iteration earlier; 0 after a refresh */ \
    NUMBER(alpha)   /* the last iteration's step length */ \
    NUMBER(best_rr) /* r . r at the last refresh; infinite before the first */ \
    NUMBER(stalled) /* 1 once the solver has found that it can gain no more */ \
    /* Estimates of the norms of u and p, and of the rounding errors in r, s, w and z. */ \
    NUMBER(u_bound) NUMBER(p_bound) NUMBER(r_gap) NUMBER(s_gap) NUMBER(w_gap) NUMBER(z_gap) \
    NUMBER(lowest)  /* the residual's lowest norm so far */ \
    NUMBER(kept)    /* its norm for the earlier u that is kept; 0 if none is */ \
    NUMBER(kept_answers) /* 1 if the output has that u as its field, and the latest as other_u */
// clang-format on

#define CG_MEMBER(name) double name;
typedef struct {
    FOR_EACH_CG_NUMBER(CG_MEMBER)
} CgState;

#define CG_NAME(name) #name,
static const char *const SAVED_NUMBERS[] = {FOR_EACH_CG_NUMBER(CG_NAME)};

typedef struct {
    uint64_t checksum; // of the fields after the variables, and of the numbers
    union {
        CgState cg;
        double number[COUNT_OF(SAVED_NUMBERS)];
    };
} SavedState;

// From `lowest` on they count only where they are not 0, as in files that lack them.
static inline uint64_t saved_numbers_checksum(const SavedState *state) {
    uint64_t bits[COUNT_OF(SAVED_NUMBERS)], checksum = 0;
    memcpy(bits, state->number, sizeof bits);
    for (size_t i = 0; i < COUNT_OF(bits); i++)
        if (bits[i] || i < offsetof(CgState, lowest) / sizeof(double))
            checksum += formula_cell_hash(i, bits[i]);
    return checksum;
}

// Beyond config_stored_fields(): the other u, while an earlier one is kept.
static inline int saved_extra_fields(const SavedState *state) {
    return state->cg.kept > 0;
}

static inline bool saved_has_stalled(const SavedState *state) {
    return state->cg.stalled;
}
