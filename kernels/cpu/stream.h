// The only code that differs between instruction sets: stores that go past the caches.
#pragma once

#include "cpu/kernels.h"

#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

// Kernels are inlined all the way, so that their stencil and instruction set are constants.
#define KERNEL static inline __attribute__((always_inline))
#define TARGET_portable
#define TARGET_avx2 __attribute__((target("avx2,fma")))
#define TARGET_avx512 __attribute__((target("avx512f,avx512vl,avx2,fma")))

// Writes an aligned line straight to memory. An ordinary store would first read the line, which
// adds half again to a sweep's traffic.
typedef void StreamLine(void *to, const void *from);

#ifdef __x86_64__
static inline void stream_line_portable(void *to, const void *from) {
    for (int part = 0; part < 4; part++)
        _mm_stream_si128((__m128i *)to + part, _mm_loadu_si128((const __m128i *)from + part));
}

TARGET_avx2 static inline void stream_line_avx2(void *to, const void *from) {
    _mm256_stream_si256(to, _mm256_loadu_si256(from));
    _mm256_stream_si256((__m256i *)to + 1, _mm256_loadu_si256((const __m256i *)from + 1));
}

TARGET_avx512 static inline void stream_line_avx512(void *to, const void *from) {
    _mm512_stream_si512(to, _mm512_loadu_si512(from));
}

// Other threads may not see streamed lines before this.
static inline void stream_fence(void) {
    _mm_sfence();
}
#else
// Arm cores notice whole lines being written, and skip the read by themselves.
static inline void stream_line_portable(void *to, const void *from) {
    memcpy(to, from, CACHE_LINE);
}

static inline void stream_fence(void) {
}
#endif

KERNEL void stream_bytes(StreamLine *stream_line, char *to, const char *from, size_t bytes) {
    size_t done = (size_t)smaller((int64_t)bytes, (int64_t)(-(uintptr_t)to % CACHE_LINE));
    memcpy(to, from, done);
    for (; done + CACHE_LINE <= bytes; done += CACHE_LINE)
        stream_line(to + done, from + done);
    memcpy(to + done, from + done, bytes - done);
}
