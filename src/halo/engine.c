// An engine's set-up and state. It takes no step, so whatever a step calls may use it.
#include "halo/engine_private.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// A launch of its own lets a message leave sooner, but only a large one repays the launch.
enum { GROUP_BYTES = 4 << 20 };

static Event *add_event(Engine *engine) {
    return engine->events[engine->event_count++] =
               engine->device->event_create(engine->device, false);
}

static void plan_steps(Engine *engine) {
    const EngineSettings *settings = &engine->info.options.settings;
    Kernels *kernels = engine->info.options.kernels;
    for (int steps = 1; steps <= settings->fuse; steps++) {
        int64_t thickness[AXES];
        const bool tiled =
            !engine->plan->layout->edge_copies && kernels->tiles(kernels, steps, thickness);
        Passes *passes = &engine->passes[steps];
        *passes = tiled && kernels->fixed_tiles ? plan_tiled_pass(engine->plan, steps, thickness)
                                                : plan_passes(engine->plan, settings->radius, steps,
                                                              tiled ? thickness : NULL);
        for (int pass = 0; pass < passes->count; pass++)
            passes->boundary[pass].extra_runs = passes->bulk[pass].extra_runs = settings->work - 1;
        // With several passes, an earlier one could still be reading those ghosts, and a fused
        // kernel has no time for them.
        passes->stores_faces = steps == 1 && kernels->stores_faces;
        engine->whole[steps] = passes_in_one_piece(*passes);
        engine->info.one_pass = steps > 1 && tiled;
    }
    engine->info.sweep_packs = sweep_packs(engine, &engine->passes[settings->fuse]);
    engine_sweep_whole(engine, false);
    engine->info.no_interior = engine->info.one_piece;
}

void engine_sweep_whole(Engine *engine, bool whole) {
    const StepMode mode = engine_mode(engine);
    engine->info.sweeps_whole = whole;
    engine->info.one_piece =
        engine->plan->messages && mode.schedule != SCHEDULE_RESIDENT && !has_interior(engine, mode);
}

Engine *engine_create(const EngineOptions *options, Error *error) {
    Engine *engine = allocate(1, sizeof *engine);
    engine->info.options = *options;
    engine->info.comm = comm_duplicate(options->machine->comm.mpi);
    engine->device = options->device;
    engine->plan = options->plan;
    engine->shell_done = add_event(engine);
    engine->bulk_done = add_event(engine);
    engine->ghosts_filled = add_event(engine);
    engine->drained = add_event(engine);
    for (int i = 0; i < BATCHES_AHEAD; i++)
        engine->batch_done[i] = add_event(engine);
    for (int i = 0; i < __builtin_popcount(engine->plan->messages); i++)
        engine->group[i].packed = add_event(engine);
    plan_steps(engine);

    engine->staging =
        engine->device->allocate(engine->device, MEMORY_DEVICE, options->staging_bytes);
    const bool ok =
        engine->staging || error_set(error, STATUS_FAILURE, "the device is out of memory");
    if (comm_agree(&engine->info.comm, ok, error))
        return engine;
    engine_free(engine);
    return NULL;
}

// Without the host in the exchange, all messages leave together, so one launch packs them.
static void group_messages(Engine *engine, bool one_launch) {
    size_t bytes = 0;
    engine->group_count = 0;
    FOR_EACH_DIRECTION(direction, engine->plan->messages) {
        if (!engine->group_count || (bytes >= GROUP_BYTES && !one_launch)) {
            engine->group[engine->group_count++].directions = 0;
            bytes = 0;
        }
        PackGroup *group = &engine->group[engine->group_count - 1];
        group->directions |= 1U << direction;
        engine->packed[direction] = group->packed;
        bytes += engine->plan->neighbour[direction].send_bytes;
    }
}

// Where the host takes part in every exchange it cannot run ahead, and a batch is one exchange.
static int64_t most_exchanges(const Engine *engine) {
    enum { BATCH_CELLS = 1 << 24 }; // updates; a tenth of a millisecond on a current GPU
    const EngineInfo *info = &engine->info;
    const EngineSettings *settings = &info->options.settings;
    const Stepper *stepper = info->options.stepper;
    if (engine->device->options.backend == BACKEND_CPU || info->needs_host ||
        (stepper && (!info->reduces_on_device || stepper->has_levels)) || settings->single_steps)
        return 1;
    const int64_t cells = comm_max_count(&info->comm, box_cells(engine->plan->box));
    const int64_t exchanges =
        BATCH_CELLS / settings->fuse / engine->plan->variables / settings->work / cells;
    return larger(1, smaller(exchanges, MAX_BATCH_PASSES / engine->passes[settings->fuse].count));
}

// A batch divides the period of reductions, or doubles it. Then two graphs serve all batches.
static void size_batches(Engine *engine) {
    const Stepper *stepper = engine->info.options.stepper;
    const int fuse = engine->info.options.settings.fuse;
    const int64_t most = most_exchanges(engine) * fuse;
    int64_t steps = most;
    while (stepper && steps > fuse && stepper->period % steps)
        steps -= fuse;
    while (stepper && steps >= stepper->period && 2 * steps <= most)
        steps *= 2;
    engine->info.batch_steps = steps;
}

// Only a kernel that computes the faces stores them so far away. Landing costs a second handshake,
// and so a second time slice where ranks take turns.
static bool messages_may_land(const Engine *engine) {
    return (engine->plan->layout->edge_copies || engine->info.sweep_packs) &&
           engine->info.options.settings.schedule != SCHEDULE_RESIDENT &&
           engine->plan->rounds == 1 && !engine->info.options.machine->time_sliced;
}

bool engine_connect(Engine *engine, TransportKind kind, Error *error) {
    EngineInfo *info = &engine->info;
    engine_barrier(engine);
    butterfly_free(engine);
    transport_free(engine->transport);
    TransportSetup setup = {
        &info->comm,    &info->options.machine->own,         &info->options.settings, engine->plan,
        engine->device, .window_bytes = engine->window_bytes};
    for (int level = 0; level < 2 && messages_may_land(engine); level++)
        setup.field[level] = info->options.level[level][0];
    engine->turns.slot = 0;
    engine->transport = transport_create(kind, &setup, error);
    if (!engine->transport)
        return false;
    const Copies *copies = step_copies(engine);
    faces_free(&engine->faces);
    engine->faces =
        faces_create(engine->plan, sweep_packs(engine, &engine->passes[1]) ? copies : NULL);
    group_messages(engine, transport_has(kind, TRANSPORT_IS_DIRECT));
    info->transport = kind;
    memcpy(info->path, engine->transport->path, sizeof info->path);
    info->failed = engine->transport->failed;
    info->mpi_sends = engine->transport->mpi_sends;
    info->needs_host = comm_any(&info->comm, engine->transport->needs_host);
    size_batches(engine);
    info->device_bytes = info->options.staging_bytes + engine->transport->device_bytes;
    return true;
}

void engine_reduce_on_device(Engine *engine, size_t bytes) {
    butterfly_create(engine, bytes);
    size_batches(engine);
}

static void free_graphs(Engine *engine) {
    for (Recording *recording; (recording = engine->recordings); free(recording)) {
        engine->recordings = recording->next;
        engine->device->graph->free(engine->device, recording->graph);
    }
}

void engine_renew_graphs(Engine *engine) {
    free_graphs(engine);
    engine->info.graphs = true;
}

void engine_set_arrays(Engine *engine, void *const arrays[]) {
    for (int level = 0; level < 2; level++)
        memcpy(engine->info.options.level[level], arrays,
               (size_t)engine->plan->arrays * sizeof *arrays);
    engine->info.graphs = false;
}

void engine_swap_levels(Engine *engine) {
    engine->turns.level ^= 1;
}

void engine_reset_levels(Engine *engine) {
    engine->turns.level = 1; // on an H100, its graphs were the faster ones
}

double emulated_collective_seconds(const EngineInfo *info) {
    return fmax(1, ceil(log2(info->comm.ranks))) * 1e-6 * info->options.settings.link_latency_us;
}

void engine_free(Engine *engine) {
    if (!engine)
        return;
    engine_barrier(engine);
    free_graphs(engine);
    butterfly_free(engine);
    faces_free(&engine->faces);
    resident_free(engine);
    transport_free(engine->transport);
    for (int i = 0; i < engine->event_count; i++)
        engine->device->event_free(engine->device, engine->events[i]);
    engine->device->release(engine->device, MEMORY_DEVICE, engine->staging);
    comm_free(&engine->info.comm);
    free(engine);
}

const EngineInfo *engine_info(const Engine *engine) {
    return &engine->info;
}

void *const *engine_arrays(const Engine *engine, int age) {
    return engine->info.options.level[engine->turns.level ^ age];
}

StepMode engine_mode(const Engine *engine) {
    return (StepMode){.parts = PARTS_ALL, .schedule = engine->info.options.settings.schedule};
}

void engine_queue_tiny_kernel(Engine *engine) {
    enum { TINY_BYTES = 16 };
    engine->device->copy_kernel(engine->device, LANE_BULK, (char *)engine->staging + TINY_BYTES,
                                engine->staging, TINY_BYTES);
}
