#include "app/footprint.h"

#include "app/job.h"
#include "device/host_memory.h"
#include "io/field_access.h"
#include "util/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Left to each rank for what MPI, HDF5 and CUDA allocate as they go, and for a thread's stack.
enum { RESERVE_BYTES = 32 << 20, STACK_BYTES = 8 << 20 };

// Free memory drifts, so the grid that a refusal offers takes only this share of it.
static const double OFFERED_SHARE = 0.95;

Footprint footprint_of(const Config *config, const HaloPlan *plan) {
    const int64_t value_bytes = (int64_t)plan->value_bytes, *size = plan->layout.size;
    const int64_t level = plan->layout.elements * value_bytes;
    const int64_t messages = 3 * (int64_t)plan->message_bytes; // one to send, two to receive
    int64_t region = 0;
    FOR_EACH_DIRECTION(direction, plan->ghosts) {
        region =
            larger(region, box_cells(box_outer_layer(plan->box, direction, plan->layout.depth)));
    }
    // Until the transport is resolved, `auto` may try staging, and `ipc` may fall back on it.
    const bool stages = config->transport != TRANSPORT_MPI && config->transport != TRANSPORT_NCCL;
    return (Footprint){
        .backend = 2 * level + messages + smaller(level, STAGING_BYTES),
        .host = (stages ? messages : 0) + (config->verify ? 2 * region * value_bytes : 0) +
                (size[AXIS_X] + size[AXIS_Y] + size[AXIS_Z]) * MAX_TERMS * (int64_t)sizeof(double),
    };
}

typedef enum { POOL_GPU, POOL_HOST, POOL_CGROUP, POOL_PROCESS, POOLS } PoolKind;

// Memory that some ranks draw on together.
typedef struct {
    MPI_Comm sharers;
    int ranks;
    double free, need;
} Pool;

// Joins the ranks of a host that give the same name.
static Pool pool_create(MPI_Comm host, const char *name, double free_bytes) {
    int ranks = 0, first = 0;
    MPI_CHECK(MPI_Comm_size(host, &ranks));
    const Phrase own = text_format("%s", name);
    Phrase *names = allocate((size_t)ranks, sizeof *names);
    MPI_CHECK(MPI_Allgather(&own, sizeof own, MPI_BYTE, names, sizeof own, MPI_BYTE, host));
    while (strcmp(names[first].text, own.text) != 0)
        first++;
    free(names);

    Pool pool = {.free = free_bytes};
    MPI_CHECK(MPI_Comm_split(host, first, 0, &pool.sharers));
    MPI_CHECK(MPI_Comm_size(pool.sharers, &pool.ranks));
    MPI_CHECK(MPI_Allreduce(MPI_IN_PLACE, &pool.free, 1, MPI_DOUBLE, MPI_MIN, pool.sharers));
    return pool;
}

static void pools_create(const Config *config, const Machine *machine, Pool pools[POOLS]) {
    MPI_Comm host = MPI_COMM_NULL;
    MPI_CHECK(MPI_Comm_split(MPI_COMM_WORLD, machine->host_of_rank[job_rank()], 0, &host));
    const double on_gpu = config->backend == BACKEND_CUDA ? (double)cuda_free_bytes() : INFINITY;
    uint64_t group = 0;
    const double in_group = host_memory_in_cgroup("", &group);
    pools[POOL_GPU] = pool_create(host, machine->seat.gpu.uuid, on_gpu);
    pools[POOL_HOST] = pool_create(host, "", host_memory_available(""));
    pools[POOL_CGROUP] = pool_create(host, text_count((int64_t)group).text, in_group);
    pools[POOL_PROCESS] =
        pool_create(host, text_count(job_rank()).text, host_memory_in_process(""));
    MPI_CHECK(MPI_Comm_free(&host));
}

// Sets each pool's need. Returns the kind of the one that `share` of its free bytes falls
// furthest short of, or POOLS if all is well.
static PoolKind pools_charge(Pool pools[POOLS], const Config *config, const Machine *machine,
                             const HaloPlan *plan, double share) {
    const Footprint own = footprint_of(config, plan);
    const bool gpu = config->backend == BACKEND_CUDA;
    // Files pass through two buffers, of which a small box touches only a part.
    const int64_t file_buffers = 2 * (int64_t)TRANSFER_BYTES;
    const int64_t host = own.host + (gpu ? 0 : own.backend) + RESERVE_BYTES;
    const int64_t resident = host + smaller(own.backend, file_buffers);
    const int64_t need[POOLS] = {
        [POOL_GPU] = gpu ? own.backend + RESERVE_BYTES : 0,
        [POOL_HOST] = resident,
        [POOL_CGROUP] = resident,
        [POOL_PROCESS] = host + file_buffers + (int64_t)machine->seat.threads * STACK_BYTES,
    };
    PoolKind lacking = POOLS;
    for (PoolKind kind = 0; kind < POOLS; kind++) {
        Pool *pool = &pools[kind];
        pool->need = (double)need[kind];
        MPI_CHECK(MPI_Allreduce(MPI_IN_PLACE, &pool->need, 1, MPI_DOUBLE, MPI_SUM, pool->sharers));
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
    const int64_t most = larger(asked[AXIS_X], larger(asked[AXIS_Y], asked[AXIS_Z]));
    for (int axis = 0; axis < AXES; axis++) {
        const int64_t least = config_halo_depth(config) * (weak ? 1 : config->process_grid[axis]);
        size[axis] = larger(asked[axis] * smaller(longest, most) / most, least);
    }
}

static bool would_fit(Pool pools[POOLS], const Config *config, const Machine *machine,
                      int64_t longest) {
    Config trial = *config;
    shrink(config, longest, trial.grid_per_rank[AXIS_X] ? trial.grid_per_rank : trial.grid);
    Decomposition split;
    Error error;
    if (!decomposition_create(&split, &trial, job_ranks(), machine->host_of_rank, &error))
        return false;
    HaloPlan *plan = plan_create(&trial, &split, job_rank());
    const PoolKind lacking = pools_charge(pools, &trial, machine, plan, OFFERED_SHARE);
    plan_free(plan);
    decomposition_free(&split);
    return !job_any(lacking != POOLS);
}

static Phrase what_would_fit(Pool pools[POOLS], const Config *config, const Machine *machine) {
    int64_t fits = 0, too_large = MAX_AXIS_CELLS + 1, size[AXES];
    while (too_large - fits > 1) {
        const int64_t middle = (fits + too_large) / 2;
        *(would_fit(pools, config, machine, middle) ? &fits : &too_large) = middle;
    }
    Phrase fix = {"no grid would fit; free some memory, or start fewer ranks on each host"};
    shrink(config, fits, size);
    if (fits)
        fix = text_format("%s=%s would fit, or spread the problem over more %s%s%s",
                          config_key_name(config_grid_key(config)), text_triple(size).text,
                          config->backend == BACKEND_CUDA ? "GPUs" : "hosts",
                          config->variables > 1 ? ", or use fewer variables" : "",
                          config->precision == PRECISION_DOUBLE ? ", or use precision=single" : "");
    return fix;
}

static bool refuse(const Config *config, PoolKind kind, const Pool *pool, const char *fix,
                   Error *error) {
    static const char *const limits[POOLS] = {
        [POOL_GPU] = "on that GPU",
        [POOL_HOST] = "there",
        [POOL_CGROUP] = "under the job's memory limit (cgroup)",
        [POOL_PROCESS] = "under the process's limit (ulimit)",
    };
    return config_refuse(config, config_grid_key(config), error,
                         "the problem needs %s of %s memory for %d rank%s on %s, but %s is free "
                         "%s; %s",
                         text_bytes(pool->need).text, kind == POOL_GPU ? "GPU" : "host",
                         pool->ranks, pool->ranks > 1 ? "s" : "", job_host(),
                         text_bytes(pool->free).text, limits[kind], fix);
}

bool footprint_fits(const Config *config, const Machine *machine, const HaloPlan *plan,
                    Error *error) {
    Pool pools[POOLS];
    pools_create(config, machine, pools);
    const PoolKind lacking = pools_charge(pools, config, machine, plan, 1);
    if (job_any(lacking != POOLS)) {
        const Pool pool = pools[lacking % POOLS];
        const Phrase fix = what_would_fit(pools, config, machine);
        if (lacking != POOLS)
            refuse(config, lacking, &pool, fix.text, error);
    }
    for (PoolKind kind = 0; kind < POOLS; kind++)
        MPI_CHECK(MPI_Comm_free(&pools[kind].sharers));
    return job_agree(lacking == POOLS, error);
}
