// Decides whether the boxes can stay on the chip, and sets up their tiles and inboxes.
#include "halo/engine_private.h"
#include "util/text.h"

#include <string.h>

// A launch loads and stores the field, which costs about three steps.
enum { BATCH_STEPS = 256 };

static const double TRIAL_PATIENCE = 2;

// The edge of the largest cube that a rank could keep.
static int64_t largest_cube(const Engine *engine, TileLimits limits) {
    const HaloPlan *plan = engine->plan;
    Domain domain = plan->domain;
    int64_t fits = 0;
    for (int64_t edge = 1;
         edge * edge * edge <= (int64_t)limits.blocks * limits.threads * limits.planes; edge++) {
        domain.grid[AXIS_X] = domain.grid[AXIS_Y] = domain.grid[AXIS_Z] = edge;
        Decomposition alone = decomposition_even(&domain, (const int64_t[AXES]){1, 1, 1});
        Tiling tiling;
        if (tiling_choose(&tiling, &alone, plan->variables, plan->layout->value_bytes, limits))
            fits = edge;
        decomposition_free(&alone);
    }
    return fits;
}

// Every block must be running for any to go on, so the ranks of a GPU divide its multiprocessors.
static bool choose_tiling(Engine *engine, Tiling *tiling, Error *error) {
    const EngineOptions *options = &engine->info.options;
    const Comm *comm = &engine->info.comm;
    const HaloPlan *plan = engine->plan;
    TileLimits limits = options->kernels->tile_limits;
    if (!limits.blocks)
        return error_set(error, STATUS_BAD_INPUT, "resident needs a GPU; use overlap");
    if (options->machine->time_sliced)
        return error_set(error, STATUS_BAD_INPUT,
                         "resident needs all ranks' kernels to run at once, but ranks share a GPU "
                         "%s; run under scripts/with-mps, start one rank per GPU, or use overlap",
                         options->machine->mps_unknown
                             ? "whose driver cannot tell whether MPS is on"
                             : "without MPS");
    limits.blocks = (int)comm_min_count(comm, limits.blocks);
    limits.shared_bytes = (size_t)comm_min_count(comm, (int64_t)limits.shared_bytes);
    if (tiling_choose(tiling, options->split, plan->variables, plan->layout->value_bytes, limits))
        return true;
    const int64_t edge = largest_cube(engine, limits);
    return error_set(error, STATUS_BAD_INPUT,
                     "resident keeps each rank's box in its %d multiprocessors, and these boxes do "
                     "not fit; %s, or use overlap",
                     limits.blocks,
                     edge ? text_format("grid_per_rank=%lld would fit", (long long)edge).text
                          : "use fewer variables or fewer ranks on each GPU");
}

static bool upload_tiles(Engine *engine, Error *error) {
    Device *device = engine->device;
    ResidentSteps *resident = &engine->resident;
    const Tiling *tiling = &resident->tiling;
    const size_t tile_bytes = (size_t)tiling_tiles(tiling) * sizeof(ResidentTile),
                 bytes = tile_bytes + tiling_letters(tiling) * sizeof(TileRoute);
    ResidentTile *tiles = device->allocate(device, MEMORY_PINNED, bytes);
    char *copy = device->allocate(device, MEMORY_DEVICE, bytes);
    resident->tiles = (ResidentTile *)copy;
    resident->gave_up = device->allocate(device, MEMORY_PINNED, sizeof(int));
    const bool ok = tiles && copy && resident->gave_up;
    if (!ok)
        error_set(error, STATUS_FAILURE, "cannot allocate memory for the tiles");
    if (ok) {
        TileRoute *routes = (TileRoute *)(tiles + tiling_tiles(tiling));
        for (int i = 0; i < tiling_tiles(tiling); i++, routes += tiling->most_ghosts)
            tiles[i] =
                tiling_tile(tiling, engine->info.options.split, engine->info.comm.rank, i, routes);
        resident->routes = (TileRoute *)(copy + tile_bytes);
        device->copy(device, LANE_BULK, copy, tiles, bytes);
        engine_drain(engine);
        engine->info.device_bytes += bytes;
    }
    device->release(device, MEMORY_PINNED, tiles);
    return comm_agree(&engine->info.comm, ok, error);
}

// No query tells what else holds multiprocessors, so one batch is tried, with little patience.
static bool blocks_run_at_once(Engine *engine, Error *error) {
    ResidentSteps *resident = &engine->resident;
    resident->on_trial = true;
    resident->patience = TRIAL_PATIENCE;
    engine_barrier(engine);
    resident_advance(engine, PARTS_EXCHANGE, BATCH_STEPS);
    engine_drain(engine);
    resident->on_trial = false;
    resident->patience = device_patience(&engine->device->options);
    return !comm_any(&engine->info.comm, *resident->gave_up) ||
           error_set(
               error, STATUS_BAD_INPUT,
               "resident needs all ranks' blocks to run at once, but in a trial they did not; "
               "end other work on the GPUs, lift any MPS limit on threads, or use overlap");
}

bool engine_make_resident(Engine *engine, TransportKind kind, Error *error) {
    ResidentSteps *resident = &engine->resident;
    if (!choose_tiling(engine, &resident->tiling, error))
        return false;
    engine->window_bytes =
        2 * tiling_letters(&resident->tiling) * tiling_letter_bytes(&resident->tiling);
    if (!engine_connect(engine, kind, error))
        return false;
    if (engine->info.needs_host)
        return error_set(
            error, STATUS_BAD_INPUT,
            "resident needs every neighbour within reach of %s, and some are not; keep "
            "the job on one host with all its GPUs visible, or use overlap",
            TRANSPORT_NAMES[kind]);
    memcpy((void *)resident->inbox, (void *)engine->transport->window, sizeof resident->inbox);
    engine->info.batch_steps = BATCH_STEPS;
    return upload_tiles(engine, error) && blocks_run_at_once(engine, error);
}
