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
} Request;

typedef enum {
    NO_OBSTACLE,
    TRANSPORT_LACKS_GPU,
    RESERVE_LACKS_GPU,
    LINK_LACKS_HOST, // a link is emulated there, and a direct transport leaves it out
    MPI_LACKS_CUDA,
} Obstacle;

static inline Obstacle request_obstacle(Request request) {
    const bool direct = transport_has(request.transport, TRANSPORT_IS_DIRECT);
    if (request.backend == BACKEND_CPU)
        return direct ? TRANSPORT_LACKS_GPU : request.reserve_sms ? RESERVE_LACKS_GPU : NO_OBSTACLE;
    if (direct && request.emulates_link)
        return LINK_LACKS_HOST;
    const bool needs_cuda = transport_has(request.transport, TRANSPORT_NEEDS_CUDA_AWARE);
    return needs_cuda && request.cuda_aware == CHOICE_OFF ? MPI_LACKS_CUDA : NO_OBSTACLE;
}

static inline bool request_mpi_reads_device(Request request) {
    return request.backend == BACKEND_CPU || request.cuda_aware == CHOICE_ON;
}

// What `auto` becomes, unless a trial finds a better one.
static inline TransportKind request_usual_transport(Request request) {
    return request_mpi_reads_device(request) ? TRANSPORT_MPI : TRANSPORT_STAGED;
}
