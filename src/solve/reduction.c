#include "solve/reduction.h"

#include "util/wait.h"

#include <stdlib.h>
#include <string.h>

// What the device stores into the host's memory, or copies from there.
typedef struct {
    Total total[MAX_SUMS];
    Scalars scalars;
} Pinned;

struct Reduction {
    Watcher watcher;
    Engine *engine;
    Device *device;
    ProblemKernels *kernels;
    Sums *sums;
    Scalars *on_host, *on_device;
    Pinned *pinned;
    Event *copied;
    Parts parts; // these two are of the one that is under way
    Decision decision;

    Comm comm; // its own, since other collectives begin while one of these is under way
    MPI_Datatype type;
    MPI_Op operation;
    MPI_Request request;
    Total total[MAX_SUMS];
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

Reduction *reduction_create(Engine *engine, ProblemKernels *kernels, Sums *sums, Scalars *scalars,
                            Error *error) {
    const EngineInfo *info = engine_info(engine);
    Device *device = info->options.device;
    Reduction *reduction = allocate(1, sizeof *reduction);
    *reduction = (Reduction){.watcher.turn = poll_reduction,
                             .engine = engine,
                             .device = device,
                             .kernels = kernels,
                             .sums = sums,
                             .on_host = scalars,
                             .copied = device->event_create(device, false),
                             .comm = comm_duplicate(info->comm.mpi),
                             .request = MPI_REQUEST_NULL,
                             .emulated_seconds = emulated_collective_seconds(info)};
    reduction->pinned = device->allocate(device, MEMORY_PINNED, sizeof(Pinned));
    reduction->on_device = device->allocate(device, MEMORY_DEVICE, sizeof(Scalars));
    MPI_CHECK(MPI_Type_contiguous(sizeof(Total), MPI_BYTE, &reduction->type));
    MPI_CHECK(MPI_Type_commit(&reduction->type));
    MPI_CHECK(MPI_Op_create(add_totals, true, &reduction->operation));
    wait_add_watcher(&reduction->watcher);
    const bool ok = (reduction->pinned && reduction->on_device) ||
                    error_set(error, STATUS_FAILURE, "the device is out of memory");
    if (comm_agree(&reduction->comm, ok, error))
        return reduction;
    reduction_free(reduction);
    return NULL;
}

void reduction_free(Reduction *reduction) {
    if (!reduction)
        return;
    Device *device = reduction->device;
    engine_drain(reduction->engine);
    wait_remove_watcher(&reduction->watcher);
    MPI_CHECK(MPI_Op_free(&reduction->operation));
    MPI_CHECK(MPI_Type_free(&reduction->type));
    comm_free(&reduction->comm);
    device->event_free(device, reduction->copied);
    device->release(device, MEMORY_PINNED, reduction->pinned);
    device->release(device, MEMORY_DEVICE, reduction->on_device);
    free(reduction);
}

// The first reduction sets up connections, which no graph may do.
void reduction_stay_on_device(Reduction *reduction) {
    engine_reduce_on_device(reduction->engine, sizeof reduction->total);
    reduction_decide(reduction, engine_mode(reduction->engine), DECIDE_NOTHING);
    engine_drain(reduction->engine);
}

static bool on_device(const Reduction *reduction) {
    return engine_info(reduction->engine)->reduces_on_device;
}

static void await_bulk(Reduction *reduction) {
    reduction->device->record(reduction->device, LANE_BULK, reduction->copied);
    engine_wait(reduction->engine, reduction->copied);
}

static void start_on_host(Reduction *reduction, Parts parts) {
    memset(reduction->total, 0, sizeof reduction->total);
    if (parts & PARTS_BULK) {
        const CombineJob job = {{.to_count = 1, .to = {reduction->pinned->total}},
                                .sums = reduction->sums};
        reduction->kernels->combine(reduction->kernels, LANE_BULK, &job);
        await_bulk(reduction);
        memcpy(reduction->total, reduction->pinned->total, sizeof reduction->total);
    }
    if (!(parts & PARTS_REDUCTIONS))
        return;
    reduction->started_at = clock_now();
    reduction->ended_at = INFINITY;
    MPI_CHECK(MPI_Iallreduce(MPI_IN_PLACE, reduction->total, MAX_SUMS, reduction->type,
                             reduction->operation, reduction->comm.mpi, &reduction->request));
    poll_reduction(&reduction->watcher, reduction->started_at, 0);
}

static Reduced finish_on_host(Reduction *reduction) {
    for (double since = NAN; clock_now() < reduction->ended_at;)
        engine_idle(reduction->engine, &since);
    return reduced_of(reduction->total);
}

static void combine(void *context, Lane lane, const Combination *combination) {
    const Reduction *reduction = context;
    const bool takes_sums = !combination->from_count && reduction->parts & PARTS_BULK;
    const CombineJob job = {*combination, takes_sums ? reduction->sums : NULL,
                            combination->to_count ? NULL : reduction->on_device,
                            reduction->decision};
    reduction->kernels->combine(reduction->kernels, lane, &job);
}

void reduction_start(Reduction *reduction, StepMode mode, Decision decision, bool beside) {
    reduction->parts = mode.parts;
    reduction->decision = decision;
    if (!on_device(reduction))
        start_on_host(reduction, mode.parts);
    else if (mode.parts != PARTS_EXCHANGE)
        engine_reduce(reduction->engine, mode, beside, combine, reduction);
}

void reduction_finish(Reduction *reduction, StepMode mode) {
    if (on_device(reduction) || mode.parts == PARTS_EXCHANGE)
        return;
    decide(reduction->on_host, reduction->decision, finish_on_host(reduction));
    if (mode.parts & PARTS_REDUCTIONS)
        trace_on_host(mode.trace, PHASE_REDUCTION, reduction->started_at, reduction->ended_at);
}

void reduction_decide(Reduction *reduction, StepMode mode, Decision decision) {
    reduction_start(reduction, mode, decision, false);
    reduction_finish(reduction, mode);
}

const Factors *reduction_factors(const Reduction *reduction) {
    return on_device(reduction) ? &reduction->on_device->factors : NULL;
}

// The pinned copy is what the device last had, and most batches follow on from that.
void reduction_send(Reduction *reduction) {
    Scalars *sent = &reduction->pinned->scalars;
    // NOLINTNEXTLINE(*-suspicious-memory-comparison,cert-*): other padding only costs a copy
    if (!on_device(reduction) || !memcmp(sent, reduction->on_host, sizeof *sent))
        return;
    memcpy(sent, reduction->on_host, sizeof *sent);
    reduction->device->copy(reduction->device, LANE_BULK, reduction->on_device, sent, sizeof *sent);
}

void reduction_fetch(Reduction *reduction) {
    Scalars *fetched = &reduction->pinned->scalars;
    if (!on_device(reduction))
        return;
    reduction->device->copy(reduction->device, LANE_BULK, fetched, reduction->on_device,
                            sizeof *fetched);
    await_bulk(reduction);
    memcpy(reduction->on_host, fetched, sizeof *fetched);
}

Reduced reduction_sums(Reduction *reduction) {
    start_on_host(reduction, PARTS_ALL);
    return finish_on_host(reduction);
}
