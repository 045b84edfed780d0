// One array along one axis of a rank's box: what it sends and receives, and which point each of its
// ghosts copies. A plan is the product of three of these. Needs no MPI.
#pragma once

#include "grid/layout.h"

// Neighbouring points that copy neighbouring points. Sides are -1 or 1, and 0 is the box itself.
typedef struct {
    int64_t low, high;
    int64_t source; // the lowest point that they copy
    int side;       // where they lie
    int from_side;  // where the source lies, so whose message brings it
    bool mirrored, negated;
} Stretch;

typedef struct {
    int64_t owned;                // points; a staggered array owns the one on a high wall
    int64_t sent[2], received[2]; // layers, on the low and the high side
    // First those that copy nothing but themselves: the owned points, and what messages bring.
    int stretch_count;
    Stretch *stretch; // to be freed
} Axis;

Axis axis_create(const Decomposition *split, int rank, const Layout *layout, int axis);
