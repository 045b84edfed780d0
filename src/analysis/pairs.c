// The rounds in which the pairs meet, and the passes that follow up suspects.
#include "analysis/pairs.h"

#include "analysis/statistics.h"
#include "device/contention.h"
#include "util/wait.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const double CROWDED_SECONDS = 0.002, ALONE_SECONDS = 0.02; // of a pair's timing

// No pair is slow by less: on its own cores and GPUs, on shared ones, and with time slices.
static const double LEAST_MARGIN = 10e-6, SHARED_MARGIN = 50e-6, SLICED_MARGIN = 10e-3;

// A trip can lose time to busy cores at each end's wakings, and while the ends take turns on one
// core to copy the message. That is never slower than this many bytes a second.
enum { WAKINGS_PER_TRIP = 2 };
static const double LEAST_COPY_RATE = 0.25e9;

enum { THINNING = 8 }; // each pass has this many times fewer suspects at once

// Of all pairs, even those found slow. A passing disturbance can make a sound pair look slow, a
// slow one look distant, or its like look as slow.
enum { SWEEPS = 3 };

static League league_create(const Comm *world, const Comm *comm, bool member) {
    League league = {*comm, member ? comm->ranks : 0,
                     .rank_of = comm_gather(comm, &world->rank, sizeof(int))};
    league.row = allocate((size_t)league.members, sizeof *league.row);
    for (int peer = 0; peer < league.members; peer++)
        league.row[peer] = UNTIMED_PAIR;
    return league;
}

Pairs pairs_create(const Machine *machine, int socket) {
    const Comm *world = &machine->comm;
    const RankInfo *own = &machine->own;
    const Comm on_host = comm_duplicate(machine->host_comm.mpi),
               firsts = comm_split(world, own->local_rank > 0);
    const Pairs pairs = {
        machine,
        {league_create(world, &on_host, true), league_create(world, &firsts, own->local_rank == 0)},
        comm_split(world, own->local_ranks * own->local_ranks + own->local_rank)};
    int *sockets = comm_gather(&on_host, &socket, sizeof socket);
    for (int peer = 0; peer < on_host.ranks; peer++)
        pairs.league[WITHIN_HOSTS].row[peer].far = sockets[peer] != socket;
    free(sockets);
    return pairs;
}

void pairs_free(Pairs *pairs) {
    for (League *league = pairs->league; league < pairs->league + LEAGUES; league++) {
        comm_free(&league->comm);
        free(league->rank_of);
        free(league->row);
    }
    comm_free(&pairs->seat);
}

// One of this rank's pairs, with what the two ends do not share.
typedef struct {
    Pair *pair;
    int peer;
    int64_t round;
    Trips best;
    bool due;
} Meeting;

typedef struct {
    Pairs *pairs;
    PairLink *link;
    Meeting *of[LEAGUES]; // by member; they lie one after the other
    int count;
} Rota;

// The circle method. With an odd count one member rests in each round, and with an even count it
// meets the last.
static int round_of(int a, int b, int members) {
    const int rounds = (members - 1) | 1;
    return (larger(a, b) < rounds ? a + b : 2 * (int)smaller(a, b)) % rounds;
}

// The network comes first, in case time runs out.
static Rota rota_create(Pairs *pairs, PairLink *link) {
    const int ranks = pairs->machine->comm.ranks;
    Rota rota = {pairs, link, .count = pairs->league[0].members + pairs->league[1].members};
    Meeting *next = allocate((size_t)rota.count, sizeof *next);
    for (int which = 0; which < LEAGUES; which++) {
        const League *league = &pairs->league[which];
        rota.of[which] = next;
        for (int peer = 0, own = league->comm.rank; peer < league->members; peer++)
            *next++ = (Meeting){&league->row[peer], league->rank_of[peer],
                                (which == WITHIN_HOSTS) * (int64_t)ranks +
                                    round_of(own, peer, league->members),
                                .best = {INFINITY, INFINITY}};
    }
    return rota;
}

static double margin_with(const Machine *machine, const Gpu *other) {
    return machine->time_sliced && !strcmp(other->uuid, machine->own.gpu.uuid) ? SLICED_MARGIN
           : machine->shares_cores || machine->ranks_per_gpu > 1               ? SHARED_MARGIN
                                                                               : LEAST_MARGIN;
}

static void meet(const Rota *rota, Meeting *meeting, bool alone) {
    const Machine *machine = rota->pairs->machine;
    const Contention before = contention_now();
    const Turns turns =
        pair_link_time(rota->link, alone ? ALONE_SECONDS : CROWDED_SECONDS, &meeting->best);
    const Contention lost = contention_since(before);
    struct {
        Trips best;
        double queued;
        bool right;
        Gpu gpu;
    } own = {meeting->best, lost.queued / turns.trips, pair_link_was_right(rota->link),
             machine->own.gpu},
      other;
    comm_swap(&machine->comm, &own, meeting->peer, &other, meeting->peer, sizeof own, PROBE_TAG);
    Pair *pair = meeting->pair;
    pair->latency = fmin(own.best.small, other.best.small) / 2;
    pair->seconds = fmax(pair->latency, fmax(own.best.large, other.best.large) - pair->latency);
    pair->margin = margin_with(machine, &other.gpu);
    // A pause may be the link's own work, so only queueing raises doubt. Most queueing is harmless,
    // so it counts only as far as the pauses and the copying were at risk.
    const double at_risk =
        WAKINGS_PER_TRIP * turns.pause + (double)pair_link_bytes(rota->link) / LEAST_COPY_RATE;
    if (alone)
        pair->doubt = fmin(pair->doubt, fmin(at_risk, own.queued + other.queued));
    pair->path = (int)pair_link_path(rota->link);
    pair->fell_back = pair_link_fell_back(rota->link);
    pair->wrong |= !own.right || !other.right;
    pair->timings_alone += alone;
    meeting->due = false;
}

// Ranks that only wait must not take a core from those that are being timed.
static void rest_until_all_are_done(const Comm *comm) {
    enum { NAP_MICROSECONDS = 200 };
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_CHECK(MPI_Ibarrier(comm->mpi, &request));
    for (double since = NAN; !mpi_test(&request);) {
        (void)usleep(NAP_MICROSECONDS); // a signal may cut it short
        wait_turn(&since);
    }
}

// Times the pairs that are due, with each round cut into `parts`. As many parts as ranks leave each
// pair alone. Sets `whole` unless the permit ran out.
static bool make_pass(const Rota *rota, int64_t parts, Permit *permit, bool *whole, Error *error) {
    const Comm *comm = &rota->pairs->machine->comm;
    const bool alone = parts >= comm->ranks;
    for (;;) {
        Meeting *next = NULL;
        int64_t own_turn = INT64_MAX;
        for (Meeting *meeting = *rota->of; meeting < *rota->of + rota->count; meeting++) {
            const uint64_t low = (uint64_t)smaller(comm->rank, meeting->peer);
            const int64_t turn = meeting->round * parts +
                                 (int64_t)((alone ? low : splitmix64(low)) % (uint64_t)parts);
            if (meeting->due && turn < own_turn) {
                own_turn = turn;
                next = meeting;
            }
        }
        const int64_t turn = comm_min_count(comm, own_turn);
        *whole = turn == INT64_MAX;
        if (*whole || !permit_allows(permit))
            return true;
        next = own_turn == turn ? next : NULL;
        if (!pair_link_connect(rota->link, next ? next->peer : NO_RANK, error))
            return false;
        if (next)
            meet(rota, next, alone);
        rest_until_all_are_done(comm);
    }
}

// A pair on a host is held against the same pair on the hosts like it, if there are any.
static void find_likes_on_host(const Pairs *pairs, Like *likes) {
    const League *league = &pairs->league[WITHIN_HOSTS];
    const int members = league->members, hosts = pairs->seat.ranks;
    Pair *rows = comm_gather(hosts > 1 ? &pairs->seat : &league->comm, league->row,
                             (size_t)members * sizeof(Pair));
    double *times = allocate((size_t)hosts, sizeof *times);
    if (hosts == 1)
        pairs_like_on_host(rows, members, league->comm.rank, likes);
    for (int peer = 0; hosts > 1 && peer < members; peer++) {
        const Pair *own = &league->row[peer];
        for (int host = 0; host < hosts; host++) {
            const Pair *other = &rows[host * members + peer];
            const bool alike = host != pairs->seat.rank && other->far == own->far;
            times[host] = alike && !isnan(own->seconds) ? other->seconds : NAN;
        }
        likes[peer] = like_of(statistics_median(times, hosts));
    }
    free(times);
    free(rows);
}

static void find_likes_between_hosts(const League *league, Like *likes) {
    const Pair own = pairs_fastest(league->row, league->members);
    Pair *fastest = comm_gather(&league->comm, &own, sizeof own);
    const Pair typical = pairs_typical(fastest, league->members);
    pairs_like_in_row(league->row, league->members, &typical, likes);
    free(fastest);
}

// Each value goes to the other end of its pair, and that end's takes its place.
static void trade(const League *league, void *values, int bytes) {
    void *sent = memcpy(allocate((size_t)league->members, (size_t)bytes), values,
                        (size_t)league->members * (size_t)bytes);
    MPI_WAIT(MPI_Ialltoall, sent, bytes, MPI_BYTE, values, bytes, MPI_BYTE, league->comm.mpi);
    free(sent);
}

// A suspect is due again, and so is the link that it was held against, whose latency may be wrong.
static void judge(const Rota *rota, int which) {
    const League *league = &rota->pairs->league[which];
    const size_t members = (size_t)league->members;
    Meeting *meetings = rota->of[which];
    Like *own = allocate(members, sizeof *own), *other = allocate(members, sizeof *other);
    bool *due = allocate(members, sizeof *due);
    if (which == BETWEEN_HOSTS)
        find_likes_between_hosts(league, own);
    else
        find_likes_on_host(rota->pairs, own);
    memcpy(other, own, members * sizeof *own);
    trade(league, other, sizeof *other);
    for (size_t peer = 0; peer < members; peer++) {
        Pair *pair = &league->row[peer];
        const int witness = own[peer].witness;
        pair->usual = pair_usual(own[peer], other[peer]);
        const bool accuses =
            which == BETWEEN_HOSTS && pair_is_suspect(pair) && pair->usual == own[peer].seconds;
        due[peer] |= pair_is_unconfirmed(pair) && pair->timings_alone < MOST_TIMINGS_ALONE;
        due[witness] |= accuses && league->row[witness].timings_alone < TIMINGS_ALONE;
    }
    for (size_t peer = 0; peer < members; peer++)
        meetings[peer].due = due[peer];
    trade(league, due, sizeof *due);
    for (size_t peer = 0; peer < members; peer++)
        meetings[peer].due |= due[peer];
    free(own);
    free(other);
    free(due);
}

// Returns whether any pair is due.
static bool judge_all(const Rota *rota) {
    bool due = false;
    for (int which = 0; which < LEAGUES; which++)
        if (rota->pairs->league[which].members)
            judge(rota, which);
    for (int i = 0; i < rota->count; i++)
        due |= (*rota->of)[i].due;
    return comm_any(&rota->pairs->machine->comm, due);
}

// Leaves every pair judged by its latest timing.
static bool follow_up_suspects(const Rota *rota, Permit *permit, Error *error) {
    bool ok = true, whole = true;
    for (int64_t parts = THINNING; ok && judge_all(rota) && whole;
         parts = smaller(parts * THINNING, rota->pairs->machine->comm.ranks))
        ok = make_pass(rota, parts, permit, &whole, error);
    return ok;
}

bool pairs_measure(Pairs *pairs, PairLink *link, Permit *rounds, Permit *confirmations,
                   Error *error) {
    const Rota rota = rota_create(pairs, link);
    bool ok = true, whole = true;
    for (int sweep = 0; ok && whole && sweep < SWEEPS; sweep++) {
        for (Meeting *meeting = *rota.of; meeting < *rota.of + rota.count; meeting++)
            meeting->due = meeting->peer != pairs->machine->comm.rank;
        ok = make_pass(&rota, 1, rounds, &whole, error) &&
             follow_up_suspects(&rota, confirmations, error);
    }
    // Where pairs share an uplink, only a timing alone can clear one that was found slow earlier.
    for (Meeting *meeting = *rota.of; meeting < *rota.of + rota.count; meeting++)
        meeting->due = pair_is_slow(meeting->pair);
    ok = ok && make_pass(&rota, pairs->machine->comm.ranks, confirmations, &whole, error) &&
         follow_up_suspects(&rota, confirmations, error);
    free(*rota.of);
    return ok;
}
