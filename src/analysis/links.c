// Each link's time, latency and bandwidth, from round trips without and with its halo.
#include "analysis/benchmark.h"
#include "device/contention.h"

#include <math.h>
#include <stdio.h>

static const double BUDGET_SECONDS = 0.05;
enum { LEAST_ROUNDS = 3, MOST_ROUNDS = 7 };

// A trip wakes each end this often at most, and each time it may have to queue for a core.
enum { WAKINGS_PER_TRIP = 8 };

// A bandwidth is given only if the halo took at least this much longer than an empty message.
static const double MEASURABLE = 1.1;

static Link describe(const EngineInfo *info, int from, RoundTrips trips) {
    const Neighbour *neighbour = &info->options.plan->neighbour[from];
    const double empty = fmin(trips.empty, trips.with_halo), request = fmin(trips.mpi, empty) / 2;
    // Empty messages do not go through an emulated link.
    const double latency = empty - request + 1e-6 * info->options.settings.link_latency_us;
    const double seconds = trips.with_halo - request;
    Link link = {.source = neighbour->peer,
                 .destination = info->comm.rank,
                 .direction = direction_opposite(from),
                 .bytes = (int64_t)neighbour->receive_bytes,
                 .seconds = seconds,
                 .latency_seconds = latency > 0 ? latency : NAN,
                 .bandwidth_gbs =
                     seconds > MEASURABLE * latency
                         ? 1e-9 * (double)neighbour->receive_bytes / (seconds - latency)
                         : NAN};
    snprintf(link.path, sizeof link.path, "%s", TRANSPORT_NAMES[info->path[from]]);
    return link;
}

bool analysis_time_links(Engine *engine, Results *results, LinkTimes *times, Permit *permit) {
    const EngineInfo *info = engine_info(engine);
    const Directions own = info->options.plan->messages;
    Directions anywhere = own;
    engine_drain(engine);
    MPI_WAIT(MPI_Iallreduce, MPI_IN_PLACE, &anywhere, 1, MPI_UINT32_T, MPI_BOR, info->comm.mpi);

    const Contention before = contention_now();
    const double start = clock_now();
    int trips = 0;
    for (int round = 1, rounds = 1; round <= rounds; round++) {
        FOR_EACH_DIRECTION(direction, anywhere) {
            if (!permit_allows(permit))
                return false;
            const RoundTrips now = engine_time_link(engine, direction);
            RoundTrips *best = &times->best[direction];
            *best = (RoundTrips){fmin(best->mpi, now.mpi), fmin(best->empty, now.empty),
                                 fmin(best->with_halo, now.with_halo)};
            trips++;
        }
        rounds =
            benchmark_rounds(BUDGET_SECONDS, comm_max(&info->comm, clock_now() - start) / round,
                             LEAST_ROUNDS, MOST_ROUNDS);
    }
    const Contention lost = contention_since(before);
    results->own.link_doubt_seconds =
        lost.queued / fmax(1, fmax(trips, lost.switches / WAKINGS_PER_TRIP));

    results->own.link_count = 0;
    FOR_EACH_DIRECTION(from, own & ~info->options.plan->tokens) {
        results->own.links[results->own.link_count++] =
            describe(info, from, times->best[direction_opposite(from)]);
    }
    return true;
}
