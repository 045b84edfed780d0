// The only code that differs between instruction sets: stores that go past the caches.
#pragma once

#include "cpu/runtime/simd.h"
#include "util/integers.h"

#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#ifdef WIDE_SIMD
#define FOR_EACH_SIMD(EACH, ...)                                                                   \
    EACH(portable, SIMD_PORTABLE, __VA_ARGS__)                                                     \
    EACH(avx2, SIMD_AVX2, __VA_ARGS__) EACH(avx512, SIMD_AVX512, __VA_ARGS__)
#else
#define FOR_EACH_SIMD(EACH, ...) EACH(portable, SIMD_PORTABLE, __VA_ARGS__)
#endif

// Kernels are inlined all the way, so that their stencil and instruction set are constants.
#define KERNEL static inline __attribute__((always_inline))
#define TARGET_portable
#define TARGET_avx2 __attribute__((target("avx2,fma")))
#define TARGET_avx512 __attribute__((target("avx512f,avx512vl,avx2,fma")))

// Writes a line. With `streaming`, `to` is aligned and the line goes straight to memory: an
// ordinary store would first read it, which adds half again to a sweep's traffic.
typedef void StoreLine(void *to, const void *from, bool streaming);

#ifdef __x86_64__
#define DEFINE_STORE_LINE(simd, Vector, load, store, stream)                                       \
    TARGET_##simd static inline void store_line_##simd(void *to, const void *from,                 \
                                                       bool streaming) {                           \
        for (size_t part = 0; part < CACHE_LINE / sizeof(Vector); part++) {                        \
            const Vector vector = load((const Vector *)from + part);                               \
            if (streaming)                                                                         \
                stream((Vector *)to + part, vector);                                               \
            else                                                                                   \
                store((Vector *)to + part, vector);                                                \
        }                                                                                          \
    }

DEFINE_STORE_LINE(portable, __m128i, _mm_loadu_si128, _mm_storeu_si128, _mm_stream_si128)
DEFINE_STORE_LINE(avx2, __m256i, _mm256_loadu_si256, _mm256_storeu_si256, _mm256_stream_si256)
DEFINE_STORE_LINE(avx512, __m512i, _mm512_loadu_si512, _mm512_storeu_si512, _mm512_stream_si512)

// Other threads may not see streamed lines before this.
static inline void stream_fence(void) {
    _mm_sfence();
}
#else
// Arm cores notice whole lines being written, and skip the read by themselves.
static inline void store_line_portable(void *to, const void *from, bool streaming) {
    (void)streaming;
    memcpy(to, from, CACHE_LINE);
}

static inline void stream_fence(void) {
}
#endif

// Several runs at once keep more reads in flight than the prefetcher does for one.
KERNEL void stream_bytes(StoreLine *store_line, char *to, const char *from, size_t bytes) {
    enum { RUNS = 4 };
    const size_t head = (size_t)smaller((int64_t)bytes, (int64_t)(-(uintptr_t)to % CACHE_LINE));
    const size_t run = (bytes - head) / RUNS / CACHE_LINE * CACHE_LINE, tail = head + RUNS * run;
    memcpy(to, from, head);
    for (size_t first = head; first < head + run; first += CACHE_LINE)
        for (size_t at = first; at < first + RUNS * run; at += run)
            store_line(to + at, from + at, true);
    memcpy(to + tail, from + tail, bytes - tail);
}
