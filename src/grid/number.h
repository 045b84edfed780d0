// The numbers that an array's values consist of, and the two things that an exchange does to them
// besides copying. They are handled as bits, so the host and the GPU agree.
#pragma once

#include "util/integers.h"

#include <stdbool.h>
#include <string.h>

typedef enum {
    NUMBER_FLOAT16 = 1,
    NUMBER_BFLOAT16,
    NUMBER_FLOAT32,
    NUMBER_FLOAT64,
    NUMBER_INT8,
    NUMBER_INT16,
    NUMBER_INT32,
    NUMBER_INT64,
} Number;

HOST_AND_DEVICE bool number_is_integer(Number number) {
    return number >= NUMBER_INT8;
}

HOST_AND_DEVICE int number_bytes(Number number) {
    return number_is_integer(number)   ? 1 << (number - NUMBER_INT8)
           : number <= NUMBER_BFLOAT16 ? 2
           : number == NUMBER_FLOAT32  ? 4
                                       : 8;
}

static inline Number number_of_real(int64_t bytes) {
    return bytes == sizeof(double) ? NUMBER_FLOAT64 : NUMBER_FLOAT32;
}

// A float by its sign bit, since arithmetic could change the other bits of a NaN.
HOST_AND_DEVICE uint64_t number_negated(Number number, uint64_t bits) {
    return number_is_integer(number) ? 0 - bits
                                     : bits ^ (uint64_t)1 << (8 * number_bytes(number) - 1);
}

enum { HALF_SIGN = 0x8000, HALF_INFINITY = 0x7C00, HALF_NAN = 0x7E00, HALF_ONE = 1 << 10 };

// In units of the least subnormal, which makes sums exact.
HOST_AND_DEVICE int64_t half_in_units(uint64_t half) {
    const int64_t exponent = (int64_t)(half & HALF_INFINITY) / HALF_ONE,
                  fraction = (int64_t)(half % HALF_ONE);
    const int64_t size = exponent ? (HALF_ONE + fraction) << (exponent - 1) : fraction;
    return half & HALF_SIGN ? -size : size;
}

// Drops the lowest bits, to the nearest and in a tie to even.
HOST_AND_DEVICE uint64_t bits_rounded(uint64_t bits, int dropped) {
    return dropped ? (bits + ((uint64_t)1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped
                   : bits;
}

// C11 has no such type.
HOST_AND_DEVICE uint64_t half_sum(uint64_t a, uint64_t b) {
    const uint64_t largest = a % HALF_SIGN > b % HALF_SIGN ? a : b;
    if (largest % HALF_SIGN >= HALF_INFINITY)
        return (a ^ b) == HALF_SIGN ? (uint64_t)HALF_NAN : largest;
    const int64_t sum = half_in_units(a) + half_in_units(b);
    const uint64_t size = (uint64_t)(sum < 0 ? -sum : sum);
    int dropped = 0;
    while (size >> dropped >= 2 * (uint64_t)HALF_ONE)
        dropped++;
    const uint64_t half = bits_rounded(size, dropped) + (uint64_t)dropped * HALF_ONE;
    return (half < HALF_INFINITY ? half : (uint64_t)HALF_INFINITY) |
           (sum < 0 ? (uint64_t)HALF_SIGN : a & b & HALF_SIGN);
}

HOST_AND_DEVICE uint64_t float_sum(uint64_t a, uint64_t b) {
    uint32_t bits[] = {(uint32_t)a, (uint32_t)b};
    float terms[2];
    memcpy(terms, bits, sizeof terms);
    terms[0] += terms[1];
    memcpy(bits, terms, sizeof *terms);
    return bits[0];
}

// A bfloat16 is the upper half of a float. A GPU's NaN would round up out of its sign bit.
HOST_AND_DEVICE uint64_t bfloat_sum(uint64_t a, uint64_t b) {
    const uint64_t sum = float_sum(a << 16, b << 16);
    return (sum & 0x7FFFFFFF) > 0x7F800000 ? sum >> 16 : bits_rounded(sum, 16);
}

HOST_AND_DEVICE uint64_t double_sum(uint64_t a, uint64_t b) {
    uint64_t bits[] = {a, b};
    double terms[2];
    memcpy(terms, bits, sizeof terms);
    terms[0] += terms[1];
    memcpy(bits, terms, sizeof *terms);
    return bits[0];
}

// Integers wrap around. Here and in number_negated(), bits above the number's own mean nothing.
HOST_AND_DEVICE uint64_t number_sum(Number number, uint64_t a, uint64_t b) {
    return number == NUMBER_FLOAT64    ? double_sum(a, b)
           : number == NUMBER_FLOAT32  ? float_sum(a, b)
           : number == NUMBER_BFLOAT16 ? bfloat_sum(a, b)
           : number == NUMBER_FLOAT16  ? half_sum(a, b)
                                       : a + b;
}
