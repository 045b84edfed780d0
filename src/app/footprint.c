// The memory that a run needs, known before any is allocated.
#include "app/setup.h"
#include "config/hierarchy.h"
#include "device/sysfs.h"
#include "halo/transport/transport.h"

#include <math.h>

// Left to each rank for what MPI, HDF5 and CUDA allocate as they go, and for a thread's stack.
enum { RESERVE_BYTES = 32 << 20, STACK_BYTES = 8 << 20 };

// Free memory varies, so the grid that an error message suggests takes only this share of it.
static const double OFFERED_SHARE = 0.95;

Footprint footprint_of(const Config *config, const Decomposition *split, int rank,
                       const HaloPlan *plan) {
    const int64_t value_bytes = plan->layout->value_bytes, *size = plan->layout->size;
    const int64_t level = (int64_t)layout_bytes(plan->layout);
    // One to send and two to receive. Multigrid's coarse levels add a third to each.
    const int64_t messages = (3 + config_has_multigrid(config)) * (int64_t)plan->message_bytes;
    int64_t region = 0;
    FOR_EACH_DIRECTION(direction, plan->ghosts) {
        region =
            larger(region, box_cells(box_outer_layer(plan->box, direction, plan->domain.depth)));
    }
    const bool stages = config->transport == TRANSPORT_AUTO ||
                        transport_has(config->transport, TRANSPORT_STAGES | TRANSPORT_FALLS_BACK);
    const int64_t heap = heap_bytes(config->transport, messages);
    return (Footprint){
        .backend = (int64_t)solver_bytes(config, split, rank, plan->layout) +
                   larger(messages, heap) + smaller(level, STAGING_BYTES),
        .host = (stages ? messages : 0) + (config->verify ? 2 * region * value_bytes : 0) +
                (size[AXIS_X] + size[AXIS_Y] + size[AXIS_Z]) * MAX_TERMS * (int64_t)sizeof(double),
    };
}

typedef enum { POOL_GPU, POOL_HOST, POOL_CGROUP, POOL_PROCESS, POOLS } PoolKind;

// Memory that several ranks share.
typedef struct {
    Comm sharers;
    double free, need;
} Pool;

// Joins the ranks of a host that give the same colour.
static Pool pool_create(const Comm *host, int colour, double free_bytes) {
    const Comm sharers = comm_split(host, colour);
    return (Pool){sharers, .free = -comm_max(&sharers, -free_bytes)};
}

static void pools_create(const Machine *machine, Pool pools[POOLS]) {
    const Comm *host = &machine->host_comm;
    const double on_gpu = machine->backend == BACKEND_CUDA ? (double)cuda_free_bytes() : INFINITY;
    uint64_t group = 0;
    const double in_group = limit_cgroup_memory("", &group);
    pools[POOL_GPU] = pool_create(host, machine->first_on_gpu, on_gpu);
    pools[POOL_HOST] = pool_create(host, 0, limit_host_memory(""));
    pools[POOL_CGROUP] = pool_create(host, (int)(group % INT32_MAX), in_group);
    pools[POOL_PROCESS] = pool_create(host, host->rank, limit_process_memory(""));
}

// Sets each pool's need. Of the pools that need more than `share` of their free bytes, returns the
// tightest, or POOLS if there is none.
static PoolKind pools_set_needs(Pool pools[POOLS], const Config *config, const Machine *machine,
                                const Decomposition *split, double share) {
    HaloPlan *plan = config_plan(config, split, machine->comm.rank);
    const Footprint own = footprint_of(config, split, machine->comm.rank, plan);
    plan_free(plan);
    const bool gpu = config->backend == BACKEND_CUDA;
    // File I/O allocates two buffers, but a small box makes only a part of them resident.
    const int64_t file_buffers = 2 * (int64_t)TRANSFER_BYTES;
    const int64_t host = own.host + (gpu ? 0 : own.backend) + RESERVE_BYTES;
    const int64_t resident = host + smaller(own.backend, file_buffers);
    const int64_t need[POOLS] = {
        [POOL_GPU] = gpu ? own.backend + RESERVE_BYTES : 0,
        [POOL_HOST] = resident,
        [POOL_CGROUP] = resident,
        [POOL_PROCESS] = host + file_buffers + (int64_t)machine->own.threads * STACK_BYTES,
    };
    PoolKind lacking = POOLS;
    for (PoolKind kind = 0; kind < POOLS; kind++) {
        Pool *pool = &pools[kind];
        pool->need = comm_sum(&pool->sharers, (double)need[kind]);
        const bool tighter =
            lacking == POOLS || pool->free / pool->need < pools[lacking].free / pools[lacking].need;
        if (pool->need > share * pool->free && tighter)
            lacking = kind;
    }
    return lacking;
}

// The user's grid in the same proportions, with its longest axis cut to `longest` cells.
static void shrink(const Config *config, int64_t longest, int64_t size[AXES]) {
    const bool weak = config_grid_key(config) == KEY_GRID_PER_RANK;
    const int64_t *asked = weak ? config->grid_per_rank : config->grid;
    const int64_t most = longest_edge(asked);
    for (int axis = 0; axis < AXES; axis++) {
        const int64_t least = config_halo_depth(config) * (weak ? 1 : config->process_grid[axis]);
        size[axis] = larger(asked[axis] * smaller(longest, most) / most, least);
    }
    if (config_has_multigrid(config))
        hierarchy_nearest(config, (int64_t[]){size[AXIS_X], size[AXIS_Y], size[AXIS_Z]}, size);
}

static bool would_fit(Pool pools[POOLS], const Config *config, const Machine *machine,
                      int64_t longest) {
    Config trial = *config;
    shrink(config, longest, trial.grid_per_rank[AXIS_X] ? trial.grid_per_rank : trial.grid);
    Decomposition split;
    Error error;
    if (!config_split(&trial, machine->comm.ranks, machine->host_of_rank, &split, &error))
        return false;
    const PoolKind lacking = pools_set_needs(pools, &trial, machine, &split, OFFERED_SHARE);
    decomposition_free(&split);
    return !comm_any(&machine->comm, lacking != POOLS);
}

static Phrase what_would_fit(Pool pools[POOLS], const Config *config, const Machine *machine) {
    int64_t fits = 0, too_large = MAX_AXIS_CELLS + 1, size[AXES];
    while (too_large - fits > 1) {
        const int64_t middle = (fits + too_large) / 2;
        *(would_fit(pools, config, machine, middle) ? &fits : &too_large) = middle;
    }
    if (!fits)
        return (Phrase){"no grid would fit; free some memory, or start fewer ranks on each host"};
    shrink(config, fits, size);
    return text_format("%s=%s would fit, or spread the problem over more %s%s%s",
                       config_key_name(config_grid_key(config)), text_triple(size).text,
                       config->backend == BACKEND_CUDA ? "GPUs" : "hosts",
                       config->variables > 1 ? ", or use fewer variables" : "",
                       config->precision == PRECISION_DOUBLE ? ", or use precision=single" : "");
}

static bool refuse(const Config *config, PoolKind kind, const Pool *pool, const char *fix,
                   Error *error) {
    static const char *const limits[POOLS] = {
        [POOL_GPU] = "on that GPU",
        [POOL_HOST] = "there",
        [POOL_CGROUP] = "under the job's memory limit (cgroup)",
        [POOL_PROCESS] = "under the process's limit (ulimit)",
    };
    const bool heap = kind == POOL_GPU && HEAP_STEP[config->transport];
    return config_refuse(config, config_grid_key(config), error,
                         "the problem needs %s of %s memory%s for %d rank%s on %s, but %s is free "
                         "%s; %s",
                         text_bytes(pool->need).text, kind == POOL_GPU ? "GPU" : "host",
                         heap ? " (with NVSHMEM's heap)" : "", pool->sharers.ranks,
                         pool->sharers.ranks > 1 ? "s" : "", pool->sharers.host,
                         text_bytes(pool->free).text, limits[kind], fix);
}

bool footprint_fits(const Config *config, const Machine *machine, const Decomposition *split,
                    Error *error) {
    Pool pools[POOLS];
    pools_create(machine, pools);
    const PoolKind lacking = pools_set_needs(pools, config, machine, split, 1);
    if (comm_any(&machine->comm, lacking != POOLS)) {
        const Pool pool = pools[lacking % POOLS];
        const Phrase fix = what_would_fit(pools, config, machine);
        if (lacking != POOLS)
            refuse(config, lacking, &pool, fix.text, error);
    }
    for (PoolKind kind = 0; kind < POOLS; kind++)
        comm_free(&pools[kind].sharers);
    return comm_agree(&machine->comm, lacking == POOLS, error);
}
