// What a link between two ranks is compared with, and when it is slow. Needs no MPI.
#pragma once

#include <stdbool.h>

// A suspect must be slow in this many timings of its own, with nothing else on the network. It gets
// more while a busy host could explain them.
enum { TIMINGS_ALONE = 3, MOST_TIMINGS_ALONE = 10 };

// The same at both ends. Times are one way, and NAN until they are measured.
typedef struct {
    double latency, seconds; // of the small message, and of the large one in its slower direction
    double margin;           // no smaller excess counts
    double doubt;            // what waiting for a core may have added
    double usual;            // what its like take; NAN if it has none
    int path;                // the transport that it took
    int timings_alone;
    bool far; // its ends are on different NUMA nodes of one host
    bool wrong, fell_back;
} Pair;

// What one end says that a pair should take.
typedef struct {
    double seconds;
    double nearer; // what the next link takes, if none from this end is about as far; else NAN
    int witness;   // the other end of the link that says so
} Like;

double pair_usual(Like own, Like other);

// What one host's row says of its link to each other host.
// Every other link from this host counts that is at least about as far, by its latency.
void pairs_like_in_row(const Pair *row, int hosts, int own, Like *likes);

// The same for rank `own` of a host that has no like, from all its ranks' rows.
void pairs_like_on_host(const Pair *rows, int ranks, int own, Like *likes);

bool pair_is_suspect(const Pair *pair);

static inline bool pair_is_slow(const Pair *pair) {
    return pair_is_suspect(pair) && pair->timings_alone >= TIMINGS_ALONE &&
           pair->seconds - pair->usual > pair->doubt;
}

// A bad host or rank is slow with most of its partners, and each of those only with that one.
bool pairs_blame_member(const Pair *row, int members);
