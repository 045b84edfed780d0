// What a link between two ranks is compared with, and when it is slow. Needs no MPI.
#pragma once

#include <math.h>
#include <stdbool.h>

// A suspect must be slow in this many timings of its own, with nothing else on the network. It gets
// more while a busy host could explain them.
enum { TIMINGS_ALONE = 3, MOST_TIMINGS_ALONE = 10 };

// The same at both ends. Times are one way, and NAN until they are measured.
typedef struct {
    double latency, seconds; // of the small message, and of the large one in its slower direction
    double margin;           // no smaller excess counts
    double doubt;            // what waiting for a core may have added, in its calmest timing alone
    double usual;            // what its like take; NAN if it has none
    int path;                // the transport that it took
    int timings_alone;
    bool far; // its ends are on different NUMA nodes of one host
    bool wrong, fell_back;
} Pair;

static const Pair UNTIMED_PAIR = {NAN, NAN, .doubt = NAN, .usual = NAN};

// What one end says that a pair should take. Each is NAN where it does not apply.
typedef struct {
    double seconds; // by its other links that are about as far, or farther
    double nearer;  // by the next nearer link, if it has none of those
    double typical; // by the other hosts, unless the link may join two groups of them
    int witness;    // the other end of the link that gives `seconds`
} Like;

static inline Like like_of(double seconds) {
    return (Like){seconds, NAN, NAN, 0};
}

double pair_usual(Like own, Like other);

Pair pairs_fastest(const Pair *pairs, int count);

// Given each host's fastest link. Of two middle ones it is the faster, as half the hosts may be
// bad.
Pair pairs_typical(const Pair *fastest, int hosts);

// What one host's row says of its link to each other host.
void pairs_like_in_row(const Pair *row, int hosts, const Pair *typical, Like *likes);

// The same for rank `own` of a host that has no like, from all its ranks' rows.
void pairs_like_on_host(const Pair *rows, int ranks, int own, Like *likes);

bool pair_is_suspect(const Pair *pair);

// It has a like, and seems fine, but would also seem so at half the rate.
bool pair_is_too_quick(const Pair *pair);

static inline bool pair_is_slow(const Pair *pair) {
    return pair_is_suspect(pair) && pair->timings_alone >= TIMINGS_ALONE &&
           pair->seconds - pair->usual > pair->doubt;
}

static inline bool pair_is_unconfirmed(const Pair *pair) {
    return pair_is_suspect(pair) && !pair_is_slow(pair);
}

// The output stores these numbers.
enum { PAIR_FINE, PAIR_SUSPECT, PAIR_SLOW, PAIR_WRONG };

static inline int pair_verdict(const Pair *pair) {
    return pair->wrong             ? PAIR_WRONG
           : pair_is_slow(pair)    ? PAIR_SLOW
           : pair_is_suspect(pair) ? PAIR_SUSPECT
                                   : PAIR_FINE;
}

// A bad host or rank is slow with most of its partners, and has no sound link that is much faster.
bool pairs_blame_member(const Pair *row, int members);
