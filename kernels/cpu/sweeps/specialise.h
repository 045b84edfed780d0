// Compiles the kernels once per stencil and instruction set. Includers define the type `real`, and
// the name of the table, first.
#pragma once

#include "cpu/sweeps/face_kernel.h"
#include "cpu/sweeps/sweep_kernel.h"

#define FOR_EACH_STENCIL(EACH, simd)                                                               \
    EACH(STENCIL_STAR7, simd)                                                                      \
    EACH(STENCIL_STAR13, simd)                                                                     \
    EACH(STENCIL_STAR19, simd) EACH(STENCIL_STAR25, simd) EACH(STENCIL_BOX27, simd)

#define DEFINE_FOR_STENCIL(stencil, simd)                                                          \
    TARGET_##simd static void row_##stencil##_##simd(const Row *row) {                             \
        march_row(stencil, store_line_##simd, row);                                                \
    }                                                                                              \
    TARGET_##simd static void ends_##stencil##_##simd(const Pass *pass, const Row *row, int64_t y, \
                                                      int64_t z) {                                 \
        finish_row(stencil, store_line_##simd, pass, row, y, z);                                   \
    }                                                                                              \
    static void sweep_##stencil##_##simd(const SweepArguments *sweep, const Tile *tile) {          \
        sweep_tile(stencil, row_##stencil##_##simd, ends_##stencil##_##simd, sweep, tile);         \
    }                                                                                              \
    TARGET_##simd static void move_##stencil##_##simd(const MoveArguments *move, Box box,          \
                                                      int variable) {                              \
        move_box(stencil, move, box, variable);                                                    \
    }

#define DEFINE_KERNELS(simd)                                                                       \
    FOR_EACH_STENCIL(DEFINE_FOR_STENCIL, simd)                                                     \
    TARGET_##simd static void stream_##simd(void *to, const void *from, size_t bytes) {            \
        stream_bytes(store_line_##simd, to, from, bytes);                                          \
    }

#define TABLE_ENTRY(stencil, simd)                                                                 \
    [stencil] = {sweep_##stencil##_##simd, move_##stencil##_##simd, stream_##simd},

DEFINE_KERNELS(portable)
#ifdef __x86_64__
DEFINE_KERNELS(avx2)
DEFINE_KERNELS(avx512)
#endif

const Kernels KERNEL_TABLE[SIMD_KINDS][STENCIL_COUNT] = {
    [SIMD_PORTABLE] = {FOR_EACH_STENCIL(TABLE_ENTRY, portable)},
#ifdef __x86_64__
    [SIMD_AVX2] = {FOR_EACH_STENCIL(TABLE_ENTRY, avx2)},
    [SIMD_AVX512] = {FOR_EACH_STENCIL(TABLE_ENTRY, avx512)},
#endif
};
