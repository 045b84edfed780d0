// A sweep can store the cells of a face a second time, as it computes them: in a message, in a
// neighbour's ghosts, or in this rank's own. This file takes those copies out of a plan's lists.
// Needs no MPI.
#pragma once

#include "halo/plan.h"

// Low x, high x, low y...
enum { FACES = 2 * AXES };

// A face's piece copies it from the first array. It has no cells if nothing does.
typedef struct {
    Piece local[FACES]; // to this rank's ghosts
    Piece all[FACES];   // those, and the faces that are sent
    // What is left of `local_ghosts` and of the pack: edges, corners and further arrays.
    Pieces local_rest;
    Copies rest;
} Faces;

// Without `copies`, no face that is sent is taken.
Faces faces_create(const HaloPlan *plan, const Copies *copies);
void faces_free(Faces *faces);
