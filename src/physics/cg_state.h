// The numbers that conjugate gradients carry from one iteration to the next. An output stores each
// under its name. A refresh replaces the updated residual r with f - A u, and starts again from u.
#pragma once

#include "grid/box.h"

// clang-format off
#define FOR_EACH_CG_NUMBER(NUMBER) \
    NUMBER(rr)      /* r . r */ \
    NUMBER(wr)      /* A r . r, for the pipelined method */ \
    NUMBER(last_rr) /* r . r an iteration earlier; 0 after a refresh */ \
    NUMBER(alpha)   /* the last iteration's step length */ \
    NUMBER(best_rr) /* r . r at the last refresh; infinite before the first */ \
    NUMBER(stalled) /* 1 once a refresh has found no gain */ \
    /* Upper bounds on the norms of u and p, and of the rounding errors in r, s, w and z. */ \
    NUMBER(u_bound) NUMBER(p_bound) NUMBER(r_gap) NUMBER(s_gap) NUMBER(w_gap) NUMBER(z_gap)
// clang-format on

#define CG_MEMBER(name) double name;
typedef struct {
    FOR_EACH_CG_NUMBER(CG_MEMBER)
} CgState;
