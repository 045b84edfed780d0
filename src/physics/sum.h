// Sums that do not depend on the order of their terms, after Demmel and Nguyen's binned sums.
//
// The binary digits of all numbers fall into fixed bins. A term is cut into one whole number for
// each bin, and whole numbers add exactly. A sum keeps only the three bins from that of its largest
// term down, which hold at least 52 bits of that term. Whatever part of the terms a thread or a
// rank has, its three bins include all that it adds to the three of the whole sum.
#pragma once

#include "grid/box.h"

#include <math.h>

enum { SUM_BINS = 3, SUM_BIN_BITS = 26, SUM_LOWEST_BIN = -37, SUM_HIGHEST_BIN = 38 }; // as top bins
enum { SUM_ALL_BINS = SUM_HIGHEST_BIN - SUM_LOWEST_BIN + SUM_BINS };

// Exact for up to 2^27 terms. Zero is the empty sum.
typedef struct {
    double largest;       // magnitude of a term
    double bin[SUM_BINS]; // from the top down, each in its own unit
} Sum;

// Bin n has the unit 2^(26 n). A term of that size has no part in any bin above this one.
HOST_AND_DEVICE int sum_top_bin(double largest) {
    const int lowest_bit = SUM_LOWEST_BIN * SUM_BIN_BITS;
    const int bit = largest > 0 ? ilogb(fmin(largest, 0x1p1000)) + 1 : lowest_bit;
    return SUM_LOWEST_BIN + (bit > lowest_bit ? bit - lowest_bit : 0) / SUM_BIN_BITS;
}

// Makes room for terms up to `largest`. Returns the factor that puts a term in the top bin's unit.
HOST_AND_DEVICE double sum_raise(Sum *sum, double largest) {
    const int was = sum_top_bin(sum->largest);
    sum->largest = fmax(sum->largest, largest);
    const int top = sum_top_bin(sum->largest);
    for (int shift = 0; shift < top - was && shift < SUM_BINS; shift++) {
        sum->bin[2] = sum->bin[1];
        sum->bin[1] = sum->bin[0];
        sum->bin[0] *= 0; // NaN stays
    }
    return ldexp(1.0, -top * SUM_BIN_BITS);
}

// Takes the nearest whole number out of `rest`, and leaves what remains in the next bin's unit.
HOST_AND_DEVICE double sum_slice(double *rest) {
    const double whole = (*rest + 0x1.8p52) - 0x1.8p52;
    *rest = (*rest - whole) * (1 << SUM_BIN_BITS);
    return whole;
}
