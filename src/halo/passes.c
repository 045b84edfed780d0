#include "halo/passes.h"

// The part of `whole` that is within `inner` on each side that sends a message.
static Box interior_of(const HaloPlan *plan, Box whole, Box inner) {
    FOR_EACH_DIRECTION(direction, plan->messages) {
        for (int axis = 0; axis < AXES; axis++) {
            if (direction_step(direction, axis) < 0)
                whole.low[axis] = inner.low[axis];
            if (direction_step(direction, axis) > 0)
                whole.high[axis] = inner.high[axis];
        }
    }
    return whole;
}

// The owned cells within a shell of that thickness.
static Box within_shell(const HaloPlan *plan, const int64_t shell[AXES]) {
    Box inner;
    for (int axis = 0; axis < AXES; axis++) {
        inner.low[axis] = shell[axis];
        inner.high[axis] = plan->layout->size[axis] - shell[axis];
    }
    return inner;
}

// A shell of whole tiles wastes no work, but in a small box it would leave little interior.
static Box within_tiles(const HaloPlan *plan, const int64_t thickness[AXES]) {
    const int64_t *depth = plan->domain.depth;
    int64_t shell[AXES];
    for (int axis = 0; axis < AXES; axis++)
        shell[axis] = 4 * thickness[axis] <= plan->layout->size[axis]
                          ? larger(thickness[axis], depth[axis])
                          : depth[axis];
    return within_shell(plan, shell);
}

// The bulk lane takes the interior, and the boundary lane the rest of `whole`.
static void add_pass(Passes *passes, const HaloPlan *plan, int steps, Box whole, Box inner) {
    const Box interior = interior_of(plan, whole, inner);
    Sweep *bulk = &passes->bulk[passes->count], *boundary = &passes->boundary[passes->count];
    *bulk = *boundary = (Sweep){.layout = plan->layout, .steps = steps};
    bulk->box[0] = interior;
    bulk->box_count = box_cells(interior) > 0;
    boundary->box_count = box_subtract(whole, interior, boundary->box);
    passes->whole[passes->count++] = whole;
}

Passes plan_passes(const HaloPlan *plan, int radius, int steps, const int64_t *thickness) {
    const Layout *layout = plan->layout;
    const Box owned = box_of_size(layout->size);
    Passes passes = {0};

    if (layout->edge_copies) {
        // The bulk lane takes every cell; the pack computes the faces a second time.
        add_pass(&passes, plan, 1, owned, owned);
    } else if (thickness) {
        add_pass(&passes, plan, steps, owned, within_tiles(plan, thickness));
    } else {
        // The shell starts thick, ghosts included, and loses a radius on both sides with each
        // step. It thus never needs the interior, nor overwrites what the interior has yet to read.
        for (int64_t left = steps - 1; left >= 0; left--) {
            const int64_t more = left * radius;
            add_pass(&passes, plan, 1, box_grow(owned, more),
                     box_grow(within_shell(plan, plan->domain.depth), -more));
        }
    }
    return passes;
}

Passes plan_tiled_pass(const HaloPlan *plan, int steps, const int64_t thickness[AXES]) {
    const int64_t *size = plan->layout->size, *depth = plan->domain.depth;
    Box inner = within_tiles(plan, thickness);
    for (int axis = AXIS_X; axis <= AXIS_Y; axis++) {
        inner.low[axis] = round_up(depth[axis], thickness[axis]);
        inner.high[axis] = (size[axis] - depth[axis]) / thickness[axis] * thickness[axis];
    }
    Passes passes = {0};
    add_pass(&passes, plan, steps, box_of_size(size), inner);
    return passes;
}

Passes passes_in_one_piece(Passes passes) {
    for (int pass = 0; pass < passes.count; pass++) {
        Sweep *boundary = &passes.boundary[pass];
        boundary->box[0] = passes.whole[pass];
        boundary->box_count = 1;
        passes.bulk[pass].box_count = 0;
    }
    return passes;
}
