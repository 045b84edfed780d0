// Compiles the kernels once per equation, stencil and instruction set. Includers define the type
// `real`, and the name of the table, first.
#pragma once

#include "cpu/sweeps/sweep_kernel.h"

#define DEFINE_KERNELS(simd, id, equation, stencil)                                                \
    TARGET_##simd static void row_##equation##stencil##simd(const Row *row) {                      \
        march_row((Scheme){equation, stencil}, store_line_##simd, row);                            \
    }                                                                                              \
    static void sweep_##equation##stencil##simd(const SweepArguments *sweep, const Tile *tile) {   \
        sweep_tile(row_##equation##stencil##simd, sweep, tile);                                    \
    }                                                                                              \
    TARGET_##simd static void face_##equation##stencil##simd(const Move *move, void *to,           \
                                                             const void *from, int64_t count) {    \
        update_run((Scheme){equation, stencil}, move, to, from, count);                            \
    }
#define DEFINE_STENCIL(equation, stencil, ...) FOR_EACH_SIMD(DEFINE_KERNELS, equation, stencil)
#define DEFINE_EQUATION(equation, ...) FOR_EACH_STENCIL(DEFINE_STENCIL, equation)

#define LIST_KERNELS(simd, id, equation, stencil)                                                  \
    [equation][stencil][id] = {sweep_##equation##stencil##simd, face_##equation##stencil##simd},
#define LIST_STENCIL(equation, stencil, ...) FOR_EACH_SIMD(LIST_KERNELS, equation, stencil)
#define LIST_EQUATION(equation, ...) FOR_EACH_STENCIL(LIST_STENCIL, equation)

FOR_EACH_EQUATION(DEFINE_EQUATION)

const Compiled COMPILED[EQUATION_COUNT][STENCIL_COUNT][SIMD_KINDS] = {
    FOR_EACH_EQUATION(LIST_EQUATION)};
