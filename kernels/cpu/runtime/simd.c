#include "cpu/runtime/cpu_device.h"
#include "cpu/sweeps/kernels.h"

#include <stdlib.h>
#include <strings.h>

const char *simd_name(Simd simd) {
    static const char *const names[SIMD_KINDS] = {"portable", "avx2", "avx512"};
    return names[simd];
}

bool simd_available(Simd simd) {
#ifdef __x86_64__
    if (simd == SIMD_AVX512)
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl");
    if (simd == SIMD_AVX2)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#endif
    return simd == SIMD_PORTABLE;
}

static Simd widest(void) {
    Simd simd = SIMD_KINDS - 1;
    while (!simd_available(simd))
        simd--;
    return simd;
}

bool simd_choose(Simd *simd, Error *error) {
    const char *wanted = getenv("HALOAPP_SIMD");
    *simd = widest();
    if (!wanted || !*wanted)
        return true;
    for (Simd kind = 0; kind < SIMD_KINDS; kind++) {
        if (strcasecmp(wanted, simd_name(kind)) != 0)
            continue;
        if (!simd_available(kind))
            return error_set(error, STATUS_BAD_INPUT,
                             "HALOAPP_SIMD: this processor has no %s; unset it, or use %s",
                             simd_name(kind), simd_name(*simd));
        *simd = kind;
        return true;
    }
    return error_set(error, STATUS_BAD_INPUT,
                     "HALOAPP_SIMD: \"%.40s\" is not portable, avx2 or avx512", wanted);
}

const char *cpu_backend_simd(void) {
    Simd simd;
    Error ignored; // a run has refused it already, and --version should still work
    simd_choose(&simd, &ignored);
    return simd_name(simd);
}

bool cpu_backend_check(Error *error) {
    Simd simd;
    return simd_choose(&simd, error);
}
