// The calls that move halos, on the caller's stream and with the caller's kernel.
#include "api/api_private.h"

#include <math.h>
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
                          : warps                ? WARP_BYTES / layout->value_bytes
                                                 : 1;
    }
    return steps == 1;
}

Kernels callers_kernels(void) {
    return (Kernels){.sweep = sweep, .tiles = tiles};
}

// Work queued on the lane after this follows the caller's stream.
static void follow_caller(const Call *call, Lane lane) {
    call->halo->device->caller_stream = call->stream;
    device_order(call->halo->device, LANE_CALLER, lane, call->halo->handover);
}

static void hand_back(const Call *call, Lane lane) {
    call->halo->device->caller_stream = call->stream;
    device_order(call->halo->device, lane, LANE_CALLER, call->set->done);
}

// A device that is the host has no stream to hand over to, so it runs what is queued now.
static void finish_on_host(Device *device) {
    while (device->options.backend == BACKEND_CPU && device->progress(device))
        continue;
}

// All exchanges that have begun move together, or their latencies would add up. True once the
// host's part of the call's own is done.
static bool poll_every_set(const Call *call) {
    for (HaloSet *set = call->halo->sets; set; set = set->next)
        if (set != call->set)
            engine_exchange_poll(set->engine);
    return engine_exchange_poll(call->set->engine);
}

static bool progress(Call *call, Error *error) {
    (void)error;
    const bool done = poll_every_set(call);
    if (call->out)
        *(int *)call->out = done;
    return true;
}

static bool begin(Call *call, Error *error) {
    follow_caller(call, LANE_BOUNDARY);
    engine_exchange_begin(call->set->engine);
    call->set->begun = true;
    return progress(call, error);
}

static bool end(Call *call, Error *error) {
    (void)error;
    for (double since = NAN; !poll_every_set(call);)
        engine_idle(call->set->engine, &since);
    hand_back(call, LANE_BOUNDARY);
    finish_on_host(call->halo->device);
    call->set->begun = false;
    return true;
}

static bool exchange(Call *call, Error *error) {
    return begin(call, error) && end(call, error);
}

// A graph holds the launches of one kernel.
static void use_kernel(const Call *call) {
    HaloSet *set = call->set;
    if (call->kernel == set->kernel && call->user == set->user)
        return;
    set->kernel = call->kernel;
    set->user = call->user;
    if (call->halo->allows_graphs && engine_suits_graphs(set->engine))
        engine_renew_graphs(set->engine);
}

static void queue_on_lanes(const Call *call) {
    Device *device = call->halo->device;
    follow_caller(call, LANE_BULK);
    device->wait(device, LANE_BOUNDARY, call->halo->handover);
    engine_advance(call->set->engine, engine_mode(call->set->engine), 1);
    hand_back(call, LANE_BULK);
}

// A hand-over takes as long as a small kernel, and one piece needs none. The set's last call may
// have had another stream, and its next may use the lanes.
static void queue_on_callers_stream(const Call *call) {
    Device *device = call->halo->device;
    StepMode mode = engine_mode(call->set->engine);
    mode.lane = LANE_CALLER;
    device->caller_stream = call->stream;
    device->wait(device, LANE_CALLER, call->set->done);
    engine_advance(call->set->engine, mode, 1);
    device_order(device, LANE_CALLER, LANE_BOUNDARY, call->set->done);
    device->wait(device, LANE_BULK, call->set->done);
}

void queue_step(const Call *call, bool one_piece) {
    use_kernel(call);
    engine_sweep_whole(call->set->engine, one_piece);
    // Where ranks take turns on the GPU, the handshakes of all sets must stay in one order.
    if (one_piece && !call->halo->device->options.time_sliced)
        queue_on_callers_stream(call);
    else
        queue_on_lanes(call);
    finish_on_host(call->halo->device);
}

// Without a kernel the rank still takes its part in the exchange, so that no neighbour hangs.
static bool step(Call *call, Error *error) {
    Splitting *splitting = &call->set->splitting;
    call->halo->device->caller_stream = call->stream;
    queue_step(call, splitting_begin_step(splitting));
    splitting_end_step(splitting);
    finish_on_host(call->halo->device);
    return call->kernel || error_set(error, STATUS_BAD_INPUT, "the kernel is NULL");
}

static bool check(Call *call, Error *error) {
    follow_caller(call, LANE_BULK);
    const GhostCheck ghosts = engine_check_ghosts(call->set->engine, NULL);
    if (call->out)
        *(int64_t *)call->out = ghosts.wrong;
    return !ghosts.wrong ||
           error_set(error, STATUS_WRONG_RESULT,
                     "%lld of %lld ghosts differ from their owners; the first is %s",
                     (long long)ghosts.wrong, (long long)ghosts.checked, ghosts.first_wrong);
}

int halo_exchange(HaloSet *set, void *stream) {
    return call_on_set((Call){__func__, .set = set, .stream = stream}, false, exchange);
}

int halo_begin(HaloSet *set, void *stream) {
    return call_on_set((Call){__func__, .set = set, .stream = stream}, false, begin);
}

int halo_progress(HaloSet *set, int *done) {
    return call_on_set((Call){__func__, .set = set, .out = done}, true, progress);
}

int halo_end(HaloSet *set, void *stream) {
    return call_on_set((Call){__func__, .set = set, .stream = stream}, true, end);
}

int halo_step(HaloSet *set, HaloKernel *kernel, void *user, void *stream) {
    return call_on_set(
        (Call){__func__, .set = set, .stream = stream, .kernel = kernel, .user = user}, false,
        step);
}

int halo_check(HaloSet *set, void *stream, int64_t *wrong) {
    return call_on_set((Call){__func__, .set = set, .stream = stream, .out = wrong}, false, check);
}
