// Counts and medians over all pairs, and the list of the bad ones.
#include "analysis/pairs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Each pair once, at its lower end, in the leagues from `first` up to `end`.
#define FOR_EACH_PAIR(pair, league, pairs, first, end)                                             \
    for (const League *(league) = (pairs)->league + (first); (league) < (pairs)->league + (end);   \
         (league)++)                                                                               \
        for (const Pair *(pair) =                                                                  \
                 (league)->row + smaller((league)->comm.rank + 1, (league)->members);              \
             (pair) < (league)->row + (league)->members; (pair)++)

// The n-th smallest of all ranks' positive values, from 1. Their bits order as they do, so it is
// found bit by bit.
static double nth_smallest(const Comm *comm, const double *values, int count, int64_t n) {
    uint64_t bits = 0;
    double value = NAN;
    for (int bit = 62; n && bit >= 0; bit--) {
        const uint64_t trial = bits | 1ULL << bit;
        int64_t below = 0;
        memcpy(&value, &trial, sizeof value);
        for (int i = 0; i < count; i++)
            below += !(values[i] >= value);
        bits = comm_sum_count(comm, below) < n ? trial : bits;
        memcpy(&value, &bits, sizeof value);
    }
    return value;
}

static PairTotals totals_of(const Pairs *pairs, int first, int end, double gigabytes) {
    const Comm *comm = &pairs->machine->comm;
    const size_t most = (size_t)pairs->league[0].members + (size_t)pairs->league[1].members;
    double *seconds = allocate(most, sizeof *seconds), *latency = allocate(most, sizeof *latency);
    PairTotals own = {0};
    FOR_EACH_PAIR(pair, league, pairs, first, end) {
        own.pairs++;
        seconds[own.pairs_timed] = pair->seconds;
        latency[own.pairs_timed] = pair->latency;
        own.pairs_timed += !isnan(pair->seconds);
        own.pairs_judged += !isnan(pair->usual) && !pair_is_too_quick(pair);
        own.pairs_slow += pair_is_slow(pair);
        own.pairs_unconfirmed += pair_is_unconfirmed(pair);
        own.pairs_wrong += pair->wrong;
        own.pairs_fell_back += pair->fell_back;
        own.pairs_too_quick += pair_is_too_quick(pair);
    }
    PairTotals all = own;
    MPI_WAIT(MPI_Iallreduce, MPI_IN_PLACE, &all, offsetof(PairTotals, median_gbs) / sizeof(int64_t),
             MPI_INT64_T, MPI_SUM, comm->mpi);
    const int count = (int)own.pairs_timed;
    all.median_gbs = gigabytes / nth_smallest(comm, seconds, count, (all.pairs_timed + 1) / 2);
    all.min_gbs = gigabytes / nth_smallest(comm, seconds, count, all.pairs_timed);
    all.median_latency_seconds = nth_smallest(comm, latency, count, (all.pairs_timed + 1) / 2);
    all.max_latency_seconds = nth_smallest(comm, latency, count, all.pairs_timed);
    free(seconds);
    free(latency);
    return all;
}

static int gravest_then_slowest(const void *left, const void *right) {
    const Pair *a = &((const NamedPair *)left)->pair, *b = &((const NamedPair *)right)->pair;
    const double lead = a->seconds / a->usual - b->seconds / b->usual;
    const int graver = pair_verdict(b) - pair_verdict(a);
    return graver ? graver : (lead < 0) - (lead > 0);
}

// Adds the pairs with this verdict. Of very many, those of the lowest ranks.
static void gather_named(const Pairs *pairs, int verdict, PairsSummary *summary) {
    const Comm *comm = &pairs->machine->comm;
    NamedPair *own = NULL;
    int count = 0;
    FOR_EACH_PAIR(pair, league, pairs, 0, LEAGUES) {
        if (pair_verdict(pair) != verdict)
            continue;
        own = grow(own, (size_t)count, sizeof *own);
        own[count++] = (NamedPair){{comm->rank, league->rank_of[pair - league->row]}, *pair};
    }
    int *bytes = comm_gather(comm, &count, sizeof count),
        *starts = allocate((size_t)comm->ranks, sizeof *starts);
    for (int rank = 0; rank < comm->ranks; rank++) {
        const int taken = (int)smaller(bytes[rank], MOST_NAMED_PAIRS - summary->named_count);
        starts[rank] = summary->named_count * (int)sizeof *own;
        bytes[rank] = taken * (int)sizeof *own;
        summary->named_count += taken;
    }
    MPI_WAIT(MPI_Igatherv, own, bytes[comm->rank], MPI_BYTE, summary->named, bytes, starts,
             MPI_BYTE, 0, comm->mpi);
    free(own);
    free(bytes);
    free(starts);
}

PairsSummary pairs_summarise(const Pairs *pairs, int64_t message_bytes) {
    const Machine *machine = pairs->machine;
    const Comm *comm = &machine->comm;
    const double gigabytes = 1e-9 * (double)message_bytes;
    PairsSummary summary = {message_bytes, .all = totals_of(pairs, 0, LEAGUES, gigabytes),
                            .own = {machine->own, .host = machine->host_of_rank[comm->rank]}};
    for (int which = 0; which < LEAGUES; which++) {
        const League *league = &pairs->league[which];
        summary.of[which] = totals_of(pairs, which, which + 1, gigabytes);
        summary.own.blamed[which] = pairs_blame_member(league->row, league->members);
    }
    summary.seats = allocate(comm->rank == 0 ? (size_t)comm->ranks : 0, sizeof(Seat));
    MPI_WAIT(MPI_Igather, &summary.own, sizeof(Seat), MPI_BYTE, summary.seats, sizeof(Seat),
             MPI_BYTE, 0, comm->mpi);
    summary.named = allocate(comm->rank == 0 ? MOST_NAMED_PAIRS : 0, sizeof(NamedPair));
    for (int verdict = PAIR_WRONG; verdict > PAIR_FINE; verdict--)
        gather_named(pairs, verdict, &summary);
    summary.named_count *= comm->rank == 0;
    qsort(summary.named, (size_t)summary.named_count, sizeof(NamedPair), gravest_then_slowest);
    return summary;
}

void pairs_summary_free(PairsSummary *summary) {
    free(summary->seats);
    free(summary->named);
}
