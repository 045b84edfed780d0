// The overlapped step, for every device, transport and kernel. Start at step_advance.
#include "halo/engine_private.h"

typedef struct {
    Engine *engine;
    Device *device;
    StepMode mode;
    const Passes *passes;
    int first_level; // the time level that the first pass reads
    Exchange exchange;
} Step;

static void sweep(const Step *step, Lane lane, Phase phase, const Sweep *sweeps, int pass) {
    if (!sweeps[pass].box_count || !(step->mode.parts & PARTS_BULK))
        return;
    const EngineOptions *options = &step->engine->info.options;
    const Faces *faces = &step->engine->faces;
    const Buffers targets = exchange_targets(step->engine, &step->exchange);
    Sweep job = sweeps[pass];
    job.buffers = targets.buffer;
    const int from = (step->first_level + pass) % 2;
    trace_begin(step->mode.trace, lane, phase);
    if (options->spare) {
        job.extra_runs--;
        options->kernels->sweep(options->kernels, lane, &job, options->level[from][0],
                                options->spare);
        job.extra_runs = 0;
    }
    if (step->passes->stores_faces)
        job.faces = phase == PHASE_BOUNDARY && step->exchange.sends ? faces->all : faces->local;
    if (step->mode.adds_sums && pass == step->passes->count - 1)
        job.sums = options->sums;
    options->kernels->sweep(options->kernels, lane, &job, options->level[from][0],
                            options->level[1 - from][0]);
    trace_end(step->mode.trace, lane, phase);
}

static bool has_shell(const Step *step) {
    return overlaps(step->engine, step->mode) && step->passes->boundary[0].box_count;
}

// Where the shell's sweep stores the faces, only edges and corners are left to pack. With edge
// stores there is no shell, and the pack itself computes the faces.
static void update_boundary_and_pack(const Step *step) {
    Transport *transport = step->engine->transport;
    if (transport->landing)
        transport->make_way(transport, &step->exchange);
    for (int pass = 0; pass < step->passes->count; pass++)
        sweep(step, step->exchange.lane, PHASE_BOUNDARY, step->passes->boundary, pass);
    if (has_shell(step))
        step->device->record(step->device, LANE_BOUNDARY, step->engine->shell_done);
    exchange_pack(step->engine, &step->exchange, step->engine->plan->layout->edge_copies > 0);
}

static void update_bulk(const Step *step) {
    sweep(step, step->mode.lane, PHASE_BULK, step->passes->bulk, 0);
}

// Two kernels that become ready together may start in either order, however they were submitted.
// So the host waits until the last step has ended and the bulk kernel can start.
static void let_bulk_start(const Step *step) {
    if (overlaps(step->engine, step->mode) && step->engine->transport->needs_host)
        engine_wait(step->engine, step->engine->bulk_done);
}

// The work that reads the shell: any further passes, then the ghosts that need no message and that
// the sweeps have not filled themselves.
static void complete_bulk(const Step *step) {
    Engine *engine = step->engine;
    const Pieces *ghosts =
        step->passes->stores_faces ? &engine->faces.local_rest : &engine->plan->local_ghosts;
    if (has_shell(step) && (step->passes->count > 1 || ghosts->count))
        step->device->wait(step->device, LANE_BULK, engine->shell_done);
    for (int pass = 1; pass < step->passes->count; pass++)
        sweep(step, step->mode.lane, PHASE_BULK, step->passes->bulk, pass);
    if (step->mode.parts & PARTS_EXCHANGE)
        exchange_fill(engine, &step->exchange, step->mode.lane, ghosts, NULL);
}

// Holds each of the two lanes until the other has done all that is queued on it.
static void join_lanes(const Step *step, LaunchFirst first) {
    Engine *engine = step->engine;
    Device *device = step->device;
    if (!overlaps(engine, step->mode))
        return;
    if (first == FIRST_BULK) {
        // The lane that ends last would start the next step first. Joining through the bulk lane
        // keeps the order that was asked for.
        device_order(device, LANE_BOUNDARY, LANE_BULK, engine->ghosts_filled);
        device_order(device, LANE_BULK, LANE_BOUNDARY, engine->bulk_done);
    } else {
        device->record(device, LANE_BULK, engine->bulk_done);
        device_order(device, LANE_BOUNDARY, LANE_BULK, engine->ghosts_filled);
        device->wait(device, LANE_BOUNDARY, engine->bulk_done);
    }
}

static Step begin_step(Engine *engine, StepMode mode, int steps) {
    Step step = {engine, engine->device, mode, passes_of(engine, mode, steps),
                 .first_level = engine->turns.level};
    engine->turns.level = (engine->turns.level + step.passes->count) % 2;
    step.exchange = exchange_of_all(engine, boundary_lane(engine, mode), mode.trace);
    const bool faces_are_stored = mode.parts & PARTS_BULK && sweep_packs(engine, step.passes);
    step.exchange.copies = faces_are_stored ? &engine->faces.rest : step_copies(engine);
    if (!(mode.parts & PARTS_EXCHANGE))
        step.exchange.sends = step.exchange.receives = 0;
    engine->device->annotate("step");
    return step;
}

// The updates only queue work. The host then stays in exchange_and_unpack until the messages are
// in, and whatever was queued before that runs in the meantime: that is the overlap.
void step_advance(Engine *engine, StepMode mode, int steps) {
    const Step step = begin_step(engine, mode, steps);
    const LaunchFirst first = engine->info.options.settings.launch_first;

    if (mode.schedule == SCHEDULE_SERIAL) {
        update_boundary_and_pack(&step);
        exchange_and_unpack(engine, &step.exchange);
        update_bulk(&step);
        complete_bulk(&step);
    } else {
        if (first == FIRST_BULK) {
            update_bulk(&step); // low priority
            let_bulk_start(&step);
            update_boundary_and_pack(&step); // high priority, so it overtakes
        } else {
            update_boundary_and_pack(&step);
            update_bulk(&step);
        }
        complete_bulk(&step);
        exchange_and_unpack(engine, &step.exchange);
        join_lanes(&step, first);
    }
    engine->device->annotate(NULL);
}
