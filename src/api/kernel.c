// The caller's kernel, as the engine's Kernels.
#include "api/api_private.h"

#include <stdlib.h>

enum {
    // On a GPU, a shell that is thinner than this along the rows wastes part of each warp's reads.
    WARP_BYTES = 256,
    // On the host, the kernel gets a box in slabs, and MPI is polled between them.
    SLAB_CELLS = 1 << 16,
    MOST_SLABS = 32,
};

static void run_kernel(void *context, const Box *box, void *stream) {
    const HaloSet *set = context;
    const HaloBox cells = {{box->low[AXIS_X], box->low[AXIS_Y], box->low[AXIS_Z]},
                           {box->high[AXIS_X], box->high[AXIS_Y], box->high[AXIS_Z]}};
    if (set->kernel)
        set->kernel(&cells, stream, set->user);
}

void queue_callers_kernel(HaloSet *set, Lane lane, Box box) {
    set->halo->device->call(set->halo->device, lane, run_kernel, set, box);
}

// Of the axes with more than one cell, the one whose cells are furthest apart in the first array.
static int slowest_axis(const Layout *layout, Box box) {
    const int64_t *stride = layout->store[STORE_MAIN].view.stride;
    int slowest = AXIS_X;
    for (int axis = AXIS_Y; axis < AXES; axis++)
        if (box_size(box, slowest) == 1 ||
            (box_size(box, axis) > 1 && llabs(stride[axis]) > llabs(stride[slowest])))
            slowest = axis;
    return slowest;
}

static void sweep(Kernels *kernels, Lane lane, const Sweep *boxes, const void *from, void *to) {
    (void)from, (void)to;
    HaloSet *set = (HaloSet *)kernels;
    const bool polls =
        set->halo->machine.backend == BACKEND_CPU && set->plan->messages && lane == LANE_BULK;
    for (const Box *box = boxes->box; box < boxes->box + boxes->box_count; box++) {
        const int axis = slowest_axis(boxes->layout, *box);
        const int64_t slabs =
            polls ? smaller(divide_up(box_cells(*box), SLAB_CELLS), MOST_SLABS) : 1;
        const int64_t thickness = divide_up(box_size(*box, axis), larger(slabs, 1));
        for (Box slab = *box; slab.low[axis] < box->high[axis]; slab.low[axis] += thickness) {
            slab.high[axis] = smaller(slab.low[axis] + thickness, box->high[axis]);
            queue_callers_kernel(set, lane, slab);
        }
    }
}

// The caller's kernel takes one step, over a shell of this thickness.
static bool tiles(Kernels *kernels, int steps, int64_t thickness[AXES]) {
    const HaloSet *set = (const HaloSet *)kernels;
    const Layout *layout = set->plan->layout;
    for (int axis = 0; axis < AXES; axis++) {
        const bool along_rows = llabs(layout->store[STORE_MAIN].view.stride[axis]) == 1;
        const bool warps = along_rows && set->halo->device->options.backend == BACKEND_CUDA;
        thickness[axis] = set->halo->shell[axis] ? set->halo->shell[axis]
                          : warps                ? divide_up(WARP_BYTES, layout->value_bytes)
                                                 : 1;
    }
    return steps == 1;
}

Kernels callers_kernels(void) {
    return (Kernels){.sweep = sweep, .tiles = tiles};
}
