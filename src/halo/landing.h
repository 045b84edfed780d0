// A message can land in the neighbour's ghosts: the pack then stores there, and nothing is
// unpacked. This file joins one rank's pack to its neighbours' unpack. Needs no MPI.
#pragma once

#include "halo/plan.h"

// What a rank does with the message from one direction, for a plan of one array and one round.
typedef struct {
    int64_t size[AXES]; // of its box
    int count;
    Piece piece[9 * STORES]; // a face's message can fill its edges and corners too
} Unpacking;

Unpacking unpacking_of(const HaloPlan *plan, int direction);

// The plan's copies, but with the messages of those directions landing both ways.
Copies landing_create(const HaloPlan *plan, Directions landing, const Unpacking theirs[DIRECTIONS]);
