// The instruction sets that the CPU's kernels are compiled for.
#pragma once

#include "util/error.h"

// -DHALOAPP_PORTABLE leaves out x86's wider sets, and so two thirds of the time to compile kernels.
#if defined(__x86_64__) && !defined(HALOAPP_PORTABLE)
#define WIDE_SIMD
#endif

enum { CACHE_LINE = 64 };

// On x86, the portable kernels call the C library for each fused multiply-add: exact, but slow.
typedef enum { SIMD_PORTABLE, SIMD_AVX2, SIMD_AVX512, SIMD_KINDS } Simd;

bool simd_available(Simd simd);
const char *simd_name(Simd simd);

// The one that HALOAPP_SIMD names if this processor has it, else the widest.
Simd simd_chosen(void);
bool simd_check(Error *error); // refuses a HALOAPP_SIMD that simd_chosen() cannot honour
