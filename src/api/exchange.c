// The calls that move halos, on the caller's stream and with the caller's kernel.
#include "api/api_private.h"

#include <math.h>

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
// host's part of this engine's is done.
static bool poll_every_set(const Halo *halo, Engine *engine) {
    for (HaloSet *set = halo->sets; set; set = set->next)
        if (set->begun && set->engine != engine)
            engine_exchange_poll(set->engine);
    return engine_exchange_poll(engine);
}

static void wait_for_exchange(const Halo *halo, Engine *engine) {
    for (double since = NAN; !poll_every_set(halo, engine);)
        engine_idle(engine, &since);
}

static bool progress(Call *call, Error *error) {
    (void)error;
    const bool done = poll_every_set(call->halo, call->set->engine);
    if (call->out)
        *(int *)call->out = done;
    return true;
}

static bool begin(Call *call, Error *error) {
    follow_caller(call, LANE_BOUNDARY);
    engine_exchange_begin(call->set->engine, LANE_BOUNDARY);
    call->set->begun = true;
    return progress(call, error);
}

static bool end(Call *call, Error *error) {
    (void)error;
    wait_for_exchange(call->halo, call->set->engine);
    hand_back(call, LANE_BOUNDARY);
    finish_on_host(call->halo->device);
    call->set->begun = false;
    return true;
}

// The lane for work that overlaps nothing. A hand-over takes as long as a small kernel, so that is
// the caller's own stream. But where ranks take turns on the GPU, the handshakes of all sets must
// stay in one order.
static Lane enter_lane(const Call *call) {
    Device *device = call->halo->device;
    if (device->options.time_sliced) {
        follow_caller(call, LANE_BOUNDARY);
        return LANE_BOUNDARY;
    }
    device->caller_stream = call->stream;
    device->wait(device, LANE_CALLER, call->set->done); // its last call may have had another stream
    return LANE_CALLER;
}

static void leave_lane(const Call *call, Lane lane) {
    Device *device = call->halo->device;
    if (lane == LANE_CALLER) { // the set's next call may use the lanes
        device_order(device, LANE_CALLER, LANE_BOUNDARY, call->set->done);
        device->wait(device, LANE_BULK, call->set->done);
    } else {
        hand_back(call, lane);
    }
    finish_on_host(device);
}

static void queue_exchange(const Call *call, Engine *engine) {
    const Lane lane = enter_lane(call);
    engine_exchange_begin(engine, lane);
    wait_for_exchange(call->halo, engine);
    leave_lane(call, lane);
}

static bool exchange(Call *call, Error *error) {
    (void)error;
    queue_exchange(call, call->set->engine);
    return true;
}

void queue_accumulate(const Call *call) {
    queue_exchange(call, call->set->reverse);
}

static bool accumulate(Call *call, Error *error) {
    if (!call->set->reverse && !set_make_reverse(call->set, error))
        return false;
    queue_accumulate(call);
    return true;
}

// A graph holds the launches of one kernel.
static void use_kernel(const Call *call) {
    HaloSet *set = call->set;
    if (call->kernel == set->kernel && call->user == set->user)
        return;
    set->kernel = call->kernel;
    set->user = call->user;
    if (call->halo->allows_graphs && !set->rebound && engine_suits_graphs(set->engine))
        engine_renew_graphs(set->engine);
}

void queue_step(const Call *call, bool one_piece) {
    Device *device = call->halo->device;
    Engine *engine = call->set->engine;
    StepMode mode = engine_mode(engine);
    use_kernel(call);
    engine_sweep_whole(engine, one_piece);
    if (one_piece && !device->options.time_sliced) {
        mode.lane = enter_lane(call);
    } else {
        follow_caller(call, LANE_BULK);
        device->wait(device, LANE_BOUNDARY, call->halo->handover);
    }
    engine_advance(engine, mode, 1);
    leave_lane(call, mode.lane);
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
                     "%lld of %lld ghosts differ from their owners; the first is component %d of "
                     "array %d at %s",
                     (long long)ghosts.wrong, (long long)ghosts.checked, ghosts.first.variable,
                     ghosts.first.array, ghosts.first.place);
}

int halo_exchange(HaloSet *set, void *stream) {
    return call_on_set((Call){__func__, .set = set, .stream = stream}, false, exchange);
}

int halo_accumulate(HaloSet *set, void *stream) {
    return call_on_set((Call){__func__, .set = set, .stream = stream}, false, accumulate);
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
