#include "cpu/runtime/simd.h"

#include "util/text.h"

#include <stdlib.h>

static const char *const NAMES[] = {"portable", "avx2", "avx512", NULL};

const char *simd_name(Simd simd) {
    return NAMES[simd];
}

bool simd_available(Simd simd) {
#ifdef WIDE_SIMD
    if (simd == SIMD_AVX512)
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl");
    if (simd == SIMD_AVX2)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#endif
    return simd == SIMD_PORTABLE;
}

// SIMD_KINDS if HALOAPP_SIMD names none.
static Simd named(const char *name) {
    const int index = name ? text_find(name, NAMES) : -1;
    return index < 0 ? SIMD_KINDS : (Simd)index;
}

Simd simd_chosen(void) {
    Simd simd = named(getenv("HALOAPP_SIMD"));
    if (simd_available(simd))
        return simd;
    for (simd = SIMD_KINDS - 1; simd > SIMD_PORTABLE && !simd_available(simd);)
        simd--;
    return simd;
}

bool simd_check(Error *error) {
    const char *wanted = getenv("HALOAPP_SIMD");
    const Simd simd = named(wanted);
    if (!wanted || !*wanted || simd_available(simd))
        return true;
    if (simd == SIMD_KINDS)
        return error_set(error, STATUS_BAD_INPUT,
                         "HALOAPP_SIMD: \"%.40s\" is not portable, avx2 or avx512", wanted);
    return error_set(error, STATUS_BAD_INPUT,
                     "HALOAPP_SIMD: this processor has no %s; unset it, or use %s", simd_name(simd),
                     simd_name(simd_chosen()));
}
