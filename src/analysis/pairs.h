// `haloapp --links`: the times between all pairs of hosts, and all pairs of ranks on each host.
#pragma once

#include "analysis/pairs_judge.h"
#include "halo/pair.h"
#include "util/permit.h"

// Ranks that all meet each other: each host's first, or those of one host. A member has its own row
// of the matrix, and no other.
typedef struct {
    Comm comm;
    int members; // 0 on a rank that is none
    int *rank_of;
    Pair *row;
} League;

enum { WITHIN_HOSTS, BETWEEN_HOSTS, LEAGUES };
static const char *const LEAGUE_NAMES[LEAGUES] = {"within_hosts", "between_hosts"};

typedef struct {
    const Machine *machine;
    League league[LEAGUES];
    Comm seat; // the ranks with this one's place, on the hosts that have as many ranks
} Pairs;

// All is collective.
Pairs pairs_create(const Machine *machine, int socket); // any number that tells them apart
void pairs_free(Pairs *pairs);

// Times all pairs in rounds, many at a time, then the suspects until they are alone, and repeats
// that. Each of the two goes on while its permit allows.
bool pairs_measure(Pairs *pairs, PairLink *link, Permit *rounds, Permit *confirmations,
                   Error *error);

// What the report says of one league, or of both. Rates are those of the timed pairs.
// clang-format off
#define FOR_EACH_PAIR_TOTAL(KEY) \
    KEY(int64_t, pairs) KEY(int64_t, pairs_timed) KEY(int64_t, pairs_judged) \
    KEY(int64_t, pairs_slow) KEY(int64_t, pairs_unconfirmed) KEY(int64_t, pairs_wrong) \
    KEY(int64_t, pairs_fell_back) KEY(int64_t, pairs_too_quick) \
    KEY(double, median_gbs) KEY(double, min_gbs) \
    KEY(double, median_latency_seconds) KEY(double, max_latency_seconds)
// clang-format on

#define PAIR_TOTAL_MEMBER(type, name) type name;
typedef struct {
    FOR_EACH_PAIR_TOTAL(PAIR_TOTAL_MEMBER)
} PairTotals;

typedef struct {
    int ranks[2];
    Pair pair;
} NamedPair;

typedef struct {
    RankInfo info;
    int host;
    bool blamed[LEAGUES];
} Seat;

enum { MOST_NAMED_PAIRS = 10000 };

typedef struct {
    int64_t message_bytes;
    const char *stopped_by;
    PairTotals all, of[LEAGUES];
    Seat own, *seats; // the rest is on rank 0 alone
    int named_count;
    NamedPair *named; // the suspects and those that changed a message, the gravest first
} PairsSummary;

// pairs_summary.c
PairsSummary pairs_summarise(const Pairs *pairs, int64_t message_bytes);
void pairs_summary_free(PairsSummary *summary);
