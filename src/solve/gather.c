#include "solve/gather.h"

#include "config/hierarchy.h"

#include <math.h>
#include <stdlib.h>

bool gather_create(Gather *gather, const Level *finer, Level *whole, const Decomposition *shares,
                   Error *error) {
    const EngineInfo *info = engine_info(finer->engine);
    const Layout *target = whole->plan->layout;
    Device *device = whole->device;
    *gather =
        (Gather){.layout = hierarchy_share_layout(shares, info->comm.rank, target->value_bytes),
                 .whole = whole,
                 .comm = &info->comm,
                 .counts = allocate((size_t)shares->ranks, sizeof(int)),
                 .starts = allocate((size_t)shares->ranks, sizeof(int)),
                 .bytes = hierarchy_gathered_bytes(shares, target->value_bytes),
                 .copied = device->event_create(device, false),
                 .emulated_seconds = emulated_collective_seconds(info)};
    for (int rank = 0, start = 0; rank < shares->ranks; start += gather->counts[rank++]) {
        const Layout layout = hierarchy_share_layout(shares, rank, target->value_bytes);
        const Box box = decomposition_box(shares, rank);
        View from = layout.store[STORE_MAIN].view;
        from.origin += start / target->value_bytes;
        Piece piece = piece_between(target, box, BUFFER_STAGING, from, BUFFER_ARRAY,
                                    target->store[STORE_MAIN].view);
        piece.from = from;
        add_piece(&gather->pieces, piece);
        gather->starts[rank] = start;
        gather->counts[rank] = (int)layout_bytes(&layout);
    }
    gather->share = device->allocate(device, MEMORY_DEVICE, layout_bytes(&gather->layout));
    gather->all = device->allocate(device, MEMORY_DEVICE, gather->bytes);
    gather->on_host = device->allocate(device, MEMORY_PINNED, gather->bytes);
    return (gather->share && gather->all && gather->on_host) ||
           error_set(error, STATUS_FAILURE, "cannot allocate the buffers of multigrid's gather");
}

void gather_free(Gather *gather) {
    if (!gather->whole)
        return;
    Device *device = gather->whole->device;
    device->release(device, MEMORY_DEVICE, gather->share);
    device->release(device, MEMORY_DEVICE, gather->all);
    device->release(device, MEMORY_PINNED, gather->on_host);
    device->event_free(device, gather->copied);
    free(gather->counts);
    free(gather->starts);
    free(gather->pieces.piece);
}

void gather_run(Gather *gather, Engine *finer) {
    Device *device = gather->whole->device;
    device->copy(device, LANE_BULK, gather->on_host + gather->starts[gather->comm->rank],
                 gather->share, layout_bytes(&gather->layout));
    device->record(device, LANE_BULK, gather->copied);
    engine_wait(finer, gather->copied);
    MPI_WAIT(MPI_Iallgatherv, MPI_IN_PLACE, 0, MPI_BYTE, gather->on_host, gather->counts,
             gather->starts, MPI_BYTE, gather->comm->mpi);
    const double arrival = clock_now() + gather->emulated_seconds;
    for (double since = NAN; clock_now() < arrival;)
        engine_idle(finer, &since);
    device->copy(device, LANE_BULK, gather->all, gather->on_host, gather->bytes);
    void *buffers[BUFFERS] = {
        [BUFFER_STAGING] = gather->all, [BUFFER_ARRAY] = level_vector(gather->whole, VECTOR_NEW)};
    device->move(device, LANE_BULK, gather->pieces.piece, gather->pieces.count, buffers);
}
