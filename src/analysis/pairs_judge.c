#include "analysis/pairs_judge.h"

#include "util/error.h"

#include <math.h>
#include <stdlib.h>

static const double SLOW = 1.5; // half the rate must show, though latency is part of the time

// A link is about as far as one with up to this many times its latency. A large message pays the
// difference up to three times, since MPI first asks the receiver, and at least nearly once.
static const double AS_FAR = 2, MOST_CROSSINGS = 3, LEAST_CROSSINGS = 0.9;

// Sockets and NVLink bridges make some of a host's pairs slower, but never as few as a quarter.
static const double USUAL_ON_HOST = 0.75;

typedef struct {
    const Pair *pair;
    int peer;
} Entry;

static int by_path_then_farthest(const void *left, const void *right) {
    const Pair *a = ((const Entry *)left)->pair, *b = ((const Entry *)right)->pair;
    return a->path != b->path ? a->path - b->path
                              : (a->latency < b->latency) - (a->latency > b->latency);
}

static bool is_faster(const Entry *a, const Entry *b) {
    return !b || a->pair->seconds - b->pair->seconds <
                     LEAST_CROSSINGS * (a->pair->latency - b->pair->latency);
}

static void keep_two_fastest(const Entry *entry, const Entry **best, const Entry **second) {
    if (is_faster(entry, *best)) {
        *second = *best;
        *best = entry;
    } else if (is_faster(entry, *second)) {
        *second = entry;
    }
}

// What that pair would take if it had this latency.
static double seconds_at(const Pair *pair, double latency) {
    const double farther = latency - pair->latency;
    return pair->seconds + farther * (farther > 0 ? MOST_CROSSINGS : LEAST_CROSSINGS);
}

// The links have one path, and the farthest comes first. A link that is alone in being so far is
// held against the next, unless its likes may be among those that were never timed.
static void compare_links(const Entry *links, int count, bool all_timed, Like *likes) {
    const Entry *best = NULL, *second = NULL, *next = links;
    for (const Entry *link = links; link < links + count; link++) {
        for (; next < links + count && AS_FAR * next->pair->latency >= link->pair->latency;
             next++) {
            keep_two_fastest(next, &best, &second);
        }
        const Entry *as_far = best == link ? second : best;
        const Entry *like = as_far ? as_far : all_timed && next < links + count ? next : NULL;
        if (!like)
            continue;
        likes[link->peer] = (Like){seconds_at(like->pair, link->pair->latency),
                                   as_far ? NAN : like->pair->seconds, like->peer};
    }
}

// If a detour through any other host is quicker, no switch explains the distance.
double pair_usual(Like own, Like other) {
    const double usual = fmin(own.seconds, other.seconds);
    return isnan(own.nearer + other.nearer) ? usual : fmin(usual, fmax(own.nearer, other.nearer));
}

void pairs_like_in_row(const Pair *row, int hosts, int own, Like *likes) {
    Entry *links = allocate((size_t)hosts, sizeof *links);
    int count = 0;
    for (int peer = 0; peer < hosts; peer++) {
        likes[peer] = (Like){NAN, NAN, own};
        if (!isnan(row[peer].seconds))
            links[count++] = (Entry){&row[peer], peer};
    }
    qsort(links, (size_t)count, sizeof *links, by_path_then_farthest);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && links[end].pair->path == links[first].pair->path)
            end++;
        compare_links(links + first, end - first, count == hosts - 1, likes);
    }
    free(links);
}

static int by_seconds(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

// Pairs that share an end with this one are left out, as that end may be the bad one.
void pairs_like_on_host(const Pair *rows, int ranks, int own, Like *likes) {
    double *times = allocate((size_t)ranks * (size_t)ranks, sizeof *times);
    for (int peer = 0; peer < ranks; peer++) {
        const Pair *pair = &rows[own * ranks + peer];
        int count = 0;
        for (int a = 0; a < ranks; a++)
            for (int b = 0; b < a; b++) {
                const Pair *other = &rows[a * ranks + b];
                if (a != own && a != peer && b != own && b != peer && !isnan(other->seconds) &&
                    other->path == pair->path && other->far == pair->far)
                    times[count++] = other->seconds;
            }
        qsort(times, (size_t)count, sizeof *times, by_seconds);
        const bool judged = count && !isnan(pair->seconds);
        likes[peer] = (Like){judged ? times[(int)(USUAL_ON_HOST * count)] : NAN, .nearer = NAN};
    }
    free(times);
}

bool pair_is_suspect(const Pair *pair) {
    return pair->seconds > SLOW * pair->usual && pair->seconds - pair->usual > pair->margin;
}

bool pairs_blame_member(const Pair *row, int members) {
    int slow = 0, judged = 0;
    for (const Pair *pair = row; pair < row + members; pair++) {
        slow += pair_is_slow(pair);
        judged += !isnan(pair->usual);
    }
    return slow > 1 && 2 * slow > judged;
}
