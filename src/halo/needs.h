// The rules by which haloapp and the library choose or refuse what their users ask for. Each puts a
// refusal in its own words. Needs no MPI, so that a config can be checked without it.
#pragma once

#include "device/device.h"
#include "halo/transport/table.h"

typedef enum { CHOICE_AUTO, CHOICE_ON, CHOICE_OFF } Choice;

// What is still `auto` stands in nothing's way.
typedef struct {
    Backend backend;
    TransportKind transport;
    Choice cuda_aware;
    bool emulates_link;
    int reserve_sms;
} Needs;

typedef enum {
    NO_OBSTACLE,
    TRANSPORT_LACKS_GPU,
    RESERVE_LACKS_GPU,
    LINK_LACKS_HOST, // a link is emulated there, and a direct transport leaves it out
    MPI_LACKS_CUDA,
} Obstacle;

static inline Obstacle obstacle_to(Needs needs) {
    const bool direct = transport_has(needs.transport, TRANSPORT_IS_DIRECT);
    if (needs.backend == BACKEND_CPU)
        return direct ? TRANSPORT_LACKS_GPU : needs.reserve_sms ? RESERVE_LACKS_GPU : NO_OBSTACLE;
    if (direct && needs.emulates_link)
        return LINK_LACKS_HOST;
    const bool passes_pointers = transport_has(needs.transport, TRANSPORT_NEEDS_CUDA_AWARE);
    return passes_pointers && needs.cuda_aware == CHOICE_OFF ? MPI_LACKS_CUDA : NO_OBSTACLE;
}

static inline bool mpi_reads_device(Needs needs) {
    return needs.backend == BACKEND_CPU || needs.cuda_aware == CHOICE_ON;
}

// What `auto` becomes, unless a trial finds a better one.
static inline TransportKind usual_transport(Needs needs) {
    return mpi_reads_device(needs) ? TRANSPORT_MPI : TRANSPORT_STAGED;
}

// Of the times of a step in one piece, and as shell and interior. Overlap also absorbs a
// neighbour's delays, so it wins a near tie.
static inline bool one_piece_wins(double whole, double split) {
    return whole < 0.98 * split;
}
