// The numbers that conjugate gradients carry from one iteration to the next. An output stores each
// under its name.
#pragma once

#include "grid/box.h"

// clang-format off
#define FOR_EACH_CG_NUMBER(NUMBER) \
    NUMBER(rr) NUMBER(wr)         /* r . r; and w . r, if pipelined */ \
    NUMBER(last_rr) NUMBER(alpha) /* of the iteration before; 0 after a restart from u */ \
    NUMBER(best_rr)               /* the true one at the last restart, or infinity */ \
    NUMBER(stalled)               /* 1 once a restart has gained nothing */ \
    NUMBER(u_bound) NUMBER(p_bound) /* on the norms */ \
    NUMBER(r_gap) NUMBER(s_gap) NUMBER(w_gap) NUMBER(z_gap) /* the most that rounding has added */
// clang-format on

#define CG_MEMBER(name) double name;
typedef struct {
    FOR_EACH_CG_NUMBER(CG_MEMBER)
} CgState;
