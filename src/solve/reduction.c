#include "solve/reduction.h"

#include "util/wait.h"

#include <stdlib.h>
#include <string.h>

struct Reduction {
    Watcher watcher;
    Engine *engine;
    Device *device;
    Sums *sums, *on_host;
    Event *copied;

    Comm comm; // its own, since other collectives begin while one of these is under way
    MPI_Datatype type;
    MPI_Op operation;
    MPI_Request request;
    Total total[MAX_SUMS];
    bool pending;
    double started_at, ended_at, emulated_seconds;
};

// MPI's buffers need not be aligned.
// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature
static void add_totals(void *in, void *in_out, int *count, MPI_Datatype *type) {
    (void)type;
    for (size_t at = 0; at < (size_t)*count * sizeof(Total); at += sizeof(Total)) {
        Total total, other;
        memcpy(&total, (char *)in_out + at, sizeof total);
        memcpy(&other, (char *)in + at, sizeof other);
        total_add(&total, &other);
        memcpy((char *)in_out + at, &total, sizeof total);
    }
}

static void poll_reduction(Watcher *watcher, double now, double waited) {
    (void)waited;
    Reduction *reduction = (Reduction *)watcher;
    if (reduction->request != MPI_REQUEST_NULL && mpi_test(&reduction->request))
        reduction->ended_at = now + reduction->emulated_seconds;
}

Reduction *reduction_create(Engine *engine, Sums sums[2], Error *error) {
    const EngineInfo *info = engine_info(engine);
    Device *device = info->options.device;
    Reduction *reduction = allocate(1, sizeof *reduction);
    *reduction = (Reduction){.watcher.turn = poll_reduction,
                             .engine = engine,
                             .device = device,
                             .sums = sums,
                             .copied = device->event_create(device, false),
                             .comm = comm_duplicate(info->comm.mpi),
                             .request = MPI_REQUEST_NULL,
                             .emulated_seconds = emulated_collective_seconds(info)};
    reduction->on_host = device->allocate(device, MEMORY_PINNED, sizeof(Sums));
    MPI_CHECK(MPI_Type_contiguous(sizeof(Total), MPI_BYTE, &reduction->type));
    MPI_CHECK(MPI_Type_commit(&reduction->type));
    MPI_CHECK(MPI_Op_create(add_totals, true, &reduction->operation));
    wait_add_watcher(&reduction->watcher);
    const bool ok =
        reduction->on_host || error_set(error, STATUS_FAILURE, "the device is out of memory");
    if (comm_agree(&reduction->comm, ok, error))
        return reduction;
    reduction_free(reduction);
    return NULL;
}

void reduction_free(Reduction *reduction) {
    if (!reduction)
        return;
    Device *device = reduction->device;
    reduction_finish(reduction, engine_mode(reduction->engine));
    engine_drain(reduction->engine);
    wait_remove_watcher(&reduction->watcher);
    MPI_CHECK(MPI_Op_free(&reduction->operation));
    MPI_CHECK(MPI_Type_free(&reduction->type));
    comm_free(&reduction->comm);
    device->event_free(device, reduction->copied);
    device->release(device, MEMORY_PINNED, reduction->on_host);
    free(reduction);
}

static void take_sums(Reduction *reduction) {
    Device *device = reduction->device;
    Sums *sums = reduction->sums;
    device->copy(device, LANE_BULK, reduction->on_host, &sums[0], sizeof *sums);
    device->copy(device, LANE_BULK, &sums[0], &sums[1], sizeof *sums);
    device->record(device, LANE_BULK, reduction->copied);
    engine_wait(reduction->engine, reduction->copied);
    for (int copy = 0; copy < SUM_COPIES; copy++)
        for (int n = 0; n < MAX_SUMS; n++) {
            const Total part = accumulator_total(&reduction->on_host->copy[copy][n]);
            total_add(&reduction->total[n], &part);
        }
}

void reduction_start(Reduction *reduction, StepMode mode) {
    reduction_finish(reduction, mode); // one that the analysis has left under way
    memset(reduction->total, 0, sizeof reduction->total);
    if (mode.parts & PARTS_BULK)
        take_sums(reduction);
    if (!(mode.parts & PARTS_REDUCTIONS))
        return;
    reduction->pending = true;
    reduction->started_at = clock_now();
    reduction->ended_at = INFINITY;
    MPI_CHECK(MPI_Iallreduce(MPI_IN_PLACE, reduction->total, MAX_SUMS, reduction->type,
                             reduction->operation, reduction->comm.mpi, &reduction->request));
    poll_reduction(&reduction->watcher, reduction->started_at, 0);
}

bool reduction_pending(const Reduction *reduction) {
    return reduction->pending;
}

Reduced reduction_finish(Reduction *reduction, StepMode mode) {
    for (double since = NAN; reduction->pending && clock_now() < reduction->ended_at;)
        engine_idle(reduction->engine, &since);
    if (reduction->pending)
        trace_on_host(mode.trace, PHASE_REDUCTION, reduction->started_at, reduction->ended_at);
    reduction->pending = false;
    const Total *total = reduction->total;
    return (Reduced){{total_value(&total[0]), total_value(&total[1])}, total[0].largest};
}
