// Symmetric memory is an allocation on each rank that all the others map. A put is a copy into such
// a mapping and then a flag, so the ordering test follows it as it does ipc.
#include "emulator.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_RANKS = 16, MOST_ALLOCATIONS = 12 };

typedef struct {
    char *own, *on_rank[MOST_RANKS];
    size_t bytes;
} Symmetric;

static Symmetric heap[MOST_ALLOCATIONS];
static Comm world; // has no ranks while NVSHMEM is not running

static bool load(Device *device, NvshmemId *id, Error *error) {
    (void)device, (void)id;
    return !world.ranks || error_set(error, STATUS_FAILURE, "emulated NVSHMEM is already running");
}

static bool join(Device *device, const NvshmemId *id, int rank, int ranks, Error *error) {
    (void)device, (void)id;
    for (char **setting = environ; faults()->record && !rank && *setting; setting++)
        if (!strncmp(*setting, "NVSHMEM_", strlen("NVSHMEM_")))
            fprintf(stderr, "%s\n", *setting);
    world = comm_wrap(MPI_COMM_WORLD);
    return (rank == world.rank && ranks == world.ranks && ranks <= MOST_RANKS) ||
           error_set(error, STATUS_FAILURE, "emulated NVSHMEM takes a whole job of up to %d ranks",
                     MOST_RANKS);
}

static bool can_signal(Device *device, Error *error) {
    (void)device, (void)error;
    return true;
}

static void leave(Device *device) {
    (void)device;
    comm_barrier(&world);
    world.ranks = 0;
}

// The allocation that holds this address or, for NULL, an unused one.
static Symmetric *find(const void *address) {
    for (Symmetric *block = heap; block < heap + MOST_ALLOCATIONS; block++)
        if (address ? (uintptr_t)address - (uintptr_t)block->own < block->bytes : !block->own)
            return block;
    fatal("emulated NVSHMEM: %s", address ? "not a symmetric address" : "too many allocations");
}

static void *allocate_symmetric(Device *device, size_t bytes) {
    if (comm_max_count(&world, (int64_t)bytes) != (int64_t)bytes)
        fatal("emulated NVSHMEM: the ranks allocate different sizes");
    Symmetric *block = find(NULL);
    *block = (Symmetric){device->allocate(device, MEMORY_DEVICE, bytes), .bytes = bytes};
    PeerHandle own;
    Error error;
    if (!device->peer->share(device, block->own, &own, &error))
        fatal("%s", error.text);
    PeerHandle *handles = comm_gather(&world, &own, sizeof own);
    for (int rank = 0; rank < world.ranks; rank++) {
        block->on_rank[rank] =
            rank == world.rank ? block->own : device->peer->open(device, &handles[rank], &error);
        if (!block->on_rank[rank])
            fatal("%s", error.text);
    }
    free(handles);
    return block->own;
}

static void release_symmetric(Device *device, void *memory) {
    Symmetric *block = find(memory);
    for (int rank = 0; rank < world.ranks; rank++)
        if (rank != world.rank)
            device->peer->close(device, block->on_rank[rank]);
    comm_barrier(&world);
    device->release(device, MEMORY_DEVICE, block->own);
    *block = (Symmetric){0};
}

static void *on_rank(const void *address, int rank) {
    const Symmetric *block = find(address);
    return block->on_rank[rank] + ((const char *)address - block->own);
}

static bool is_mapped(Device *device, const void *memory, int peer) {
    (void)device, (void)memory, (void)peer;
    return !faults()->no_peer_access;
}

static const void *in_use[DIRECTIONS]; // the sources of the puts that have returned early
static int in_use_count;

static void quiet(Device *device, Lane lane) {
    (void)device, (void)lane;
    in_use_count = 0;
}

static void put_signal(Device *device, Lane lane, const Put *put) {
    if (put->returns_early == is_mapped(device, put->to, put->peer))
        fatal("emulated NVSHMEM: a put should return early only across a network");
    for (int i = 0; i < in_use_count; i++)
        if (in_use[i] == put->from)
            fatal("emulated NVSHMEM: a source is used again before a quiet");
    if (put->returns_early)
        in_use[in_use_count++] = put->from;
    device->copy(device, lane, on_rank(put->to, put->peer), on_rank(put->from, world.rank),
                 put->bytes);
    const Handshake flag = {.signal_count = 1, .signal = {on_rank(put->signal, put->peer)}};
    device->peer->handshake(device, lane, &flag);
}

const NvshmemOps emulator_nvshmem_ops = {
    load,       join,  can_signal, leave, allocate_symmetric, release_symmetric,
    put_signal, quiet, is_mapped};
