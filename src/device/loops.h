// A piece as a nest of loops over its numbers, in the order that suits the memory.
#pragma once

#include "device/device.h"

// Three axes, the variables, and the numbers within a value.
enum { LOOPS = AXES + 2 };

typedef struct {
    int64_t size, from, to; // the strides are in numbers
} Loop;

// The innermost comes first. Loops that continue each other are joined, and the unused ones at the
// end have size 1.
typedef struct {
    Loop loop[LOOPS];
} Loops;

Loops piece_loops(const Piece *piece);

int pieces_turns(const Piece *pieces, int count); // how many they take
