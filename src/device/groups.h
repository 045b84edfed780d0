// A list of pieces as a device runs it: in groups of like pieces, each a nest of loops over
// numbers.
#pragma once

#include "device/device.h"

// Three axes, the variables, and the numbers within a value.
enum { LOOPS = AXES + 2, MOST_MEMBERS = 128 };

typedef struct {
    int64_t size, from, to; // the strides are in numbers
} Loop;

typedef struct {
    const char *from;
    char *to;
    int spare_before;
} Member;

// Pieces that differ only in where they lie.
typedef struct {
    const Piece *first;
    // The innermost comes first. Loops that continue each other are joined, and the unused ones at
    // the end have size 1.
    Loop loop[LOOPS];
    int spare; // steps of the first loop, and of each member's `to`, that are spare columns
    // This many members at a time share their rows of an array, as interleaved fields do, and the
    // two x faces. Moving those side by side reads each line, and opens each page, only once.
    int abreast;
    int count;
    Member member[MOST_MEMBERS];
} Group;

// The device's part. Without `with_spare`, spare columns are left alone.
typedef struct Mover Mover;
struct Mover {
    void (*add)(Mover *mover, const Group *group);
    void (*launch)(Mover *mover); // at the end of each turn
    bool with_spare;
};

void move_in_groups(Mover *mover, const Piece *pieces, int count, void *const buffers[]);
