// From the caller's options to a split, a transport and a device, or the reason why not.
#include "api/api_private.h"
#include "grid/process_grid.h"
#include "halo/transport/transport.h"
#include "util/prose.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(HALO_DIRICHLET == (int)BOUNDARY_DIRICHLET && HALO_NEUMANN == (int)BOUNDARY_NEUMANN &&
                   HALO_OPEN == (int)BOUNDARY_OPEN,
               "a boundary is passed on as it is");
_Static_assert(HALO_AXES == (int)ROUTING_AXES, "so is the exchange");
_Static_assert(HALO_YES == (int)CHOICE_ON && HALO_NO == (int)CHOICE_OFF, "and the choices");

// The first release's options end here, and no later release's are shorter.
enum { FIRST_SIZE = offsetof(HaloOptions, peer_timeout) + sizeof(double), LARGEST_SIZE = 4096 };

// Along one axis. A box with its ghosts must stay within an int.
enum { MOST_CELLS = 1000000000, MOST_LAYERS = 10000000 };

static const double DEFAULT_PEER_TIMEOUT = 600;

// A caller that was built against an older halo.h gets the defaults for what it lacks. One built
// against a newer one works as long as it sets nothing that this release does not know.
static bool copy_options(const HaloOptions *given, HaloOptions *options, Error *error) {
    if (!given)
        return REFUSE("the options are NULL");
    if (given->size < FIRST_SIZE || given->size > LARGEST_SIZE)
        return REFUSE("options.size is %zu; set it to sizeof(HaloOptions)", given->size);
    for (size_t byte = sizeof *options; byte < given->size; byte++)
        if (((const char *)given)[byte])
            return REFUSE("an option is set that this release does not have; use a newer libhalo");
    memcpy(options, given, given->size < sizeof *options ? given->size : sizeof *options);
    if (!options->transport)
        options->transport = TRANSPORT_NAMES[TRANSPORT_AUTO];
    if (options->peer_timeout == 0)
        options->peer_timeout = DEFAULT_PEER_TIMEOUT;
    return true;
}

// One numeric option: its value, its range, and whether the ranks must agree on it.
typedef struct {
    const char *name;
    double value, least, most;
    bool same_everywhere;
} Numeric;

static bool check_ranges(const HaloOptions *options, const Numeric *numbers, int count,
                         Error *error) {
    if (text_find(options->transport, TRANSPORT_NAMES) < 0) {
        Prose names = {0};
        for (TransportKind kind = 0; kind < TRANSPORT_KINDS; kind++)
            prose_add(&names, "%s%s", kind ? ", " : "", TRANSPORT_NAMES[kind]);
        return REFUSE("transport '%s' is not one of %s", text_shown(options->transport).text,
                      names.text);
    }
    for (const Numeric *number = numbers; number < numbers + count; number++)
        if (!(number->value >= number->least && number->value <= number->most))
            return REFUSE("%s is %.10g; use %.10g to %.10g", number->name, number->value,
                          number->least, number->most);
    const int64_t *grid = options->grid;
    return (double)grid[AXIS_X] * (double)grid[AXIS_Y] * (double)grid[AXIS_Z] <= MAX_VALUES ||
           REFUSE("the grid has more than %.0e cells", MAX_VALUES);
}

// Collective. Each must be within its range, and most the same as on rank 0.
static bool check_numbers(const Comm *comm, const HaloOptions *options, Error *error) {
#define NUMBER(member, least, most, same)                                                          \
    { #member, (double)options->member, least, most, same }
#define TRIPLE(member, ...)                                                                        \
    NUMBER(member[0], __VA_ARGS__), NUMBER(member[1], __VA_ARGS__), NUMBER(member[2], __VA_ARGS__)
    const Numeric numbers[] = {
        TRIPLE(grid, 1, MOST_CELLS, true),
        TRIPLE(depth, 0, MOST_LAYERS, true),
        TRIPLE(boundary, HALO_PERIODIC, HALO_OPEN, true),
        TRIPLE(process_grid, 0, INT32_MAX, true),
        TRIPLE(shell, 0, MOST_LAYERS, false),
        NUMBER(memory, HALO_HOST, HALO_DEVICE, true),
        NUMBER(cuda_aware, HALO_AUTO, HALO_NO, true),
        NUMBER(link_latency_us, 0, 1e7, true),
        NUMBER(link_bandwidth_gbs, 0, 1e6, true),
        NUMBER(peer_timeout, 0, 1e6, true),
        NUMBER(exchange, HALO_DIRECT, HALO_AXES, true),
        NUMBER(reserve_sms, 0, MAX_RESERVED_SMS, true),
        NUMBER(split, HALO_AUTO, HALO_NO, true),
        {"graph", options->graph != 0, 0, 1, true},
        {"corners", options->corners != 0, 0, 1, true},
        {"loopback", options->loopback != 0, 0, 1, true},
        {"transport", text_find(options->transport, TRANSPORT_NAMES), 0, TRANSPORT_KINDS, true},
    };
    if (!comm_agree(comm, check_ranges(options, numbers, COUNT_OF(numbers), error), error))
        return false;
    double first[COUNT_OF(numbers)];
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        first[i] = numbers[i].value;
    comm_broadcast(comm, 0, first, sizeof first);
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(numbers); i++)
        if (numbers[i].same_everywhere && numbers[i].value != first[i])
            ok = REFUSE("%s differs between ranks 0 and %d; give every rank the same",
                        numbers[i].name, comm->rank);
    return comm_agree(comm, ok, error);
}

static bool check_boxes(const Decomposition *split, const HaloOptions *options, Error *error) {
    for (int axis = 0; axis < AXES; axis++) {
        const int parts = split->process_grid[axis];
        if (options->process_grid[axis] && options->process_grid[axis] != parts)
            return REFUSE("process_grid[%d] is %d, but there are %d boxes along %c", axis,
                          options->process_grid[axis], parts, "xyz"[axis]);
        for (const int64_t *cut = split->cuts[axis]; cut < split->cuts[axis] + parts; cut++) {
            const long long cells = cut[1] - cut[0];
            if (!cells)
                return REFUSE("%d ranks along %c are more than its %lld cells; use fewer ranks",
                              parts, "xyz"[axis], (long long)split -> domain.grid[axis]);
            if (box_is_thick_enough(&split->domain, axis, parts, cells))
                continue;
            if (parts == 1)
                return REFUSE("depth %d is over %d times the %lld cells along %c",
                              options->depth[axis], MOST_FOLDS, cells, "xyz"[axis]);
            return REFUSE("the halo is deeper than a rank's box: depth %d, but a box is %lld "
                          "thick along %c; use fewer ranks along it, or a larger grid",
                          options->depth[axis], cells, "xyz"[axis]);
        }
    }
    return true;
}

static bool asks_for_ghosts(const HaloOptions *options) {
    return options->depth[AXIS_X] || options->depth[AXIS_Y] || options->depth[AXIS_Z];
}

// Even a split that does not fit is made, so that check_boxes() can say why.
static bool split_evenly(Halo *halo, const Domain *domain, const HaloOptions *options,
                         Error *error) {
    const int32_t *asked = options->process_grid;
    const int64_t wanted[AXES] = {asked[AXIS_X], asked[AXIS_Y], asked[AXIS_Z]};
    int count = 0;
    Domain rated = *domain; // with no ghosts at all, staggered arrays share their faces
    for (int axis = 0; axis < AXES && !asks_for_ghosts(options); axis++)
        rated.depth[axis] = 1;
    ProcessGrid *best =
        process_grids_rated(&rated, false, wanted, halo->machine.comm.ranks, &count);
    const bool found = best->asked;
    if (found) {
        halo->split = decomposition_even(domain, best->parts);
        place_in_blocks(&halo->split, halo->machine.host_of_rank);
    }
    free(best);
    return found || REFUSE("process_grid %s does not fit %d ranks", text_triple(wanted).text,
                           halo->machine.comm.ranks);
}

// Every rank sees all the boxes, so all come to the same answer.
static bool split_grid(Halo *halo, const HaloOptions *options, Error *error) {
    const Comm *comm = &halo->machine.comm;
    Domain domain = {.corners = options->corners,
                     .loopback = options->loopback,
                     .folds = true,
                     .routing = (Routing)options->exchange};
    Box own;
    bool given = false;
    for (int axis = 0; axis < AXES; axis++) {
        domain.grid[axis] = options->grid[axis];
        domain.boundary[axis] = (Boundary)options->boundary[axis];
        domain.depth[axis] = options->depth[axis];
        own.low[axis] = options->box.low[axis];
        own.high[axis] = options->box.high[axis];
        given |= own.low[axis] || own.high[axis];
    }
    Box *boxes = comm_any(comm, given) ? comm_gather(comm, &own, sizeof own) : NULL;
    const bool ok = boxes
                        ? decomposition_from_boxes(&halo->split, &domain, boxes, comm->ranks, error)
                        : split_evenly(halo, &domain, options, error);
    free(boxes);
    return ok && check_boxes(&halo->split, options, error);
}

static bool use_gpu(Machine *machine, Error *error) {
    const char *why_none = "";
    const bool found = cuda_gpu_count(&why_none) > 0 ||
                       REFUSE("memory is HALO_DEVICE, but rank %d on %s has no GPU (%s)",
                              machine->comm.rank, machine->comm.host, why_none);
    if (!comm_agree(&machine->comm, found, error))
        return false;
    machine_use_gpu(machine, cuda_gpu_current());
    return true;
}

static bool check_needs(Needs needs, const HaloOptions *options, Error *error) {
    const char *name = TRANSPORT_NAMES[needs.transport];
    switch (obstacle_to(needs)) {
    case TRANSPORT_LACKS_GPU:
        return REFUSE("transport %s needs memory = HALO_DEVICE", name);
    case RESERVE_LACKS_GPU:
        return REFUSE("reserve_sms: only a GPU has multiprocessors to reserve");
    case LINK_LACKS_HOST:
        return REFUSE("a link is emulated on the host, which transport %s leaves out", name);
    case MPI_LACKS_CUDA:
        return REFUSE("transport %s hands device pointers to MPI, but %s is not CUDA-aware%s; use "
                      "transport staged",
                      name, mpi_version(),
                      options->cuda_aware == HALO_NO
                          ? " according to cuda_aware"
                          : " by its own account (cuda_aware = HALO_YES overrides that)");
    case NO_OBSTACLE:
        break;
    }
    return true;
}

static bool choose_transport(Halo *halo, const HaloOptions *options, Error *error) {
    const Needs needs = {
        halo->machine.backend, (TransportKind)text_find(options->transport, TRANSPORT_NAMES),
        cuda_aware_choose(&halo->machine, (Choice)options->cuda_aware),
        options->link_latency_us > 0 || options->link_bandwidth_gbs > 0, (int)options->reserve_sms};
    halo->transport = needs.transport == TRANSPORT_AUTO ? usual_transport(needs) : needs.transport;
    halo->settings = (EngineSettings){.fuse = 1,
                                      .work = 1,
                                      .single_steps = true,
                                      .mpi_reads_device = mpi_reads_device(needs),
                                      .link_latency_us = options->link_latency_us,
                                      .link_bandwidth_gbs = options->link_bandwidth_gbs};
    return check_needs(needs, options, error);
}

bool options_apply(Halo *halo, const HaloOptions *given, Error *error) {
    Machine *machine = &halo->machine;
    const Comm *comm = &machine->comm;
    HaloOptions options = {0};
    if (!comm_agree(comm, copy_options(given, &options, error), error) ||
        !check_numbers(comm, &options, error) || !split_grid(halo, &options, error) ||
        (options.memory == HALO_DEVICE && !use_gpu(machine, error)) ||
        !choose_transport(halo, &options, error))
        return false;
    for (int axis = 0; axis < AXES; axis++)
        halo->shell[axis] = options.shell[axis];
    halo->splits =
        options.split == HALO_AUTO && options.reserve_sms ? CHOICE_ON : (Choice)options.split;
    halo->allows_graphs = options.graph;
    machine_share_cores(machine,
                        (CoreClaim){.threads = transport_threads(halo->transport, machine->hosts)});
    halo->device = machine_create_device(machine, PRIORITY_HIGH,
                                         comm->ranks > 1 || options.loopback, options.peer_timeout);
    halo->handover = halo->device->event_create(halo->device, false);
    Error cause;
    return machine_reserve_sms(machine, halo->device, (int)options.reserve_sms, &cause) ||
           REFUSE("reserve_sms: %s", cause.text);
}
