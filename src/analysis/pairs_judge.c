#include "analysis/pairs_judge.h"

#include "util/error.h"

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

static int by_seconds(const void *left, const void *right) {
    const Pair *a = ((const Entry *)left)->pair, *b = ((const Entry *)right)->pair;
    return (a->seconds > b->seconds) - (a->seconds < b->seconds);
}

static bool is_faster(const Pair *a, const Pair *b) {
    return a->seconds - b->seconds < LEAST_CROSSINGS * (a->latency - b->latency);
}

static void keep_two_fastest(const Entry *entry, const Entry **best, const Entry **second) {
    if (!*best || is_faster(entry->pair, (*best)->pair)) {
        *second = *best;
        *best = entry;
    } else if (!*second || is_faster(entry->pair, (*second)->pair)) {
        *second = entry;
    }
}

// What that pair would take if it had this latency.
static double seconds_at(const Pair *pair, double latency) {
    const double farther = latency - pair->latency;
    return pair->seconds + farther * (farther > 0 ? MOST_CROSSINGS : LEAST_CROSSINGS);
}

// The links have one path, and the farthest comes first. Those that were never timed may be nearer
// than any, or as far.
static void compare_links(const Entry *links, int count, bool all_timed, const Pair *typical,
                          Like *likes) {
    const Entry *best = NULL, *second = NULL, *next = links;
    const double nearest = (all_timed ? links[count - 1].pair : typical)->latency;
    for (const Entry *link = links; link < links + count; link++) {
        const double latency = link->pair->latency;
        for (; next < links + count && AS_FAR * next->pair->latency >= latency; next++)
            keep_two_fastest(next, &best, &second);
        const Entry *as_far = best == link ? second : best;
        Like *like = &likes[link->peer];
        if (as_far) {
            like->seconds = seconds_at(as_far->pair, latency);
            like->witness = as_far->peer;
        } else if (all_timed && next < links + count) {
            like->nearer = next->pair->seconds;
        }
        // Distance excuses a low rate only between two groups of hosts. Two hosts that are slow to
        // answer would else be each other's like.
        const bool between_groups = latency > AS_FAR * nearest && isnan(like->nearer);
        if (count > 1 && !between_groups && typical->path == link->pair->path)
            like->typical = seconds_at(typical, fmax(latency, typical->latency));
    }
}

// If a detour through any other host is quicker, no switch explains the distance.
double pair_usual(Like own, Like other) {
    const double usual = fmin(fmin(own.seconds, other.seconds), fmin(own.typical, other.typical));
    return isnan(own.nearer + other.nearer) ? usual : fmin(usual, fmax(own.nearer, other.nearer));
}

// Fills `entries` with the timed pairs in that order, and returns their number.
static int sort_timed(const Pair *pairs, int count, int (*order)(const void *, const void *),
                      Entry *entries) {
    int timed = 0;
    for (int i = 0; i < count; i++)
        if (!isnan(pairs[i].seconds))
            entries[timed++] = (Entry){&pairs[i], i};
    qsort(entries, (size_t)timed, sizeof *entries, order);
    return timed;
}

// Of those that were timed, the one that this share of them are faster than.
static Pair quantile(const Pair *pairs, int count, double share) {
    Entry *entries = allocate((size_t)count, sizeof *entries);
    const int timed = sort_timed(pairs, count, by_seconds, entries);
    const Pair pair = timed ? *entries[(int)(share * timed)].pair : UNTIMED_PAIR;
    free(entries);
    return pair;
}

Pair pairs_fastest(const Pair *pairs, int count) {
    Pair fastest = UNTIMED_PAIR;
    for (const Pair *pair = pairs; pair < pairs + count; pair++)
        if (isnan(fastest.seconds) || pair->seconds < fastest.seconds)
            fastest = *pair;
    return fastest;
}

Pair pairs_typical(const Pair *fastest, int hosts) {
    return quantile(fastest, hosts, nextafter(0.5, 0));
}

void pairs_like_in_row(const Pair *row, int hosts, const Pair *typical, Like *likes) {
    Entry *links = allocate((size_t)hosts, sizeof *links);
    const int count = sort_timed(row, hosts, by_path_then_farthest, links);
    for (int peer = 0; peer < hosts; peer++)
        likes[peer] = like_of(NAN);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && links[end].pair->path == links[first].pair->path)
            end++;
        compare_links(links + first, end - first, count == hosts - 1, typical, likes);
    }
    free(links);
}

// Pairs that share an end with this one are left out, as that end may be the bad one.
void pairs_like_on_host(const Pair *rows, int ranks, int own, Like *likes) {
    Pair *alike = allocate((size_t)ranks * (size_t)ranks, sizeof *alike);
    for (int peer = 0; peer < ranks; peer++) {
        const Pair *pair = &rows[own * ranks + peer];
        int count = 0;
        for (int a = 0; a < ranks && !isnan(pair->seconds); a++)
            for (int b = 0; b < a; b++) {
                const Pair *other = &rows[a * ranks + b];
                if (a != own && a != peer && b != own && b != peer && other->path == pair->path &&
                    other->far == pair->far)
                    alike[count++] = *other;
            }
        likes[peer] = like_of(quantile(alike, count, USUAL_ON_HOST).seconds);
    }
    free(alike);
}

static bool exceeds(double seconds, double usual, double margin) {
    return seconds > SLOW * usual && seconds - usual > margin;
}

bool pair_is_suspect(const Pair *pair) {
    return exceeds(pair->seconds, pair->usual, pair->margin);
}

bool pair_is_too_quick(const Pair *pair) {
    const double halved = 2 * pair->usual - MOST_CROSSINGS * pair->latency;
    return !isnan(pair->usual) && !pair_is_suspect(pair) &&
           !exceeds(halved, pair->usual, pair->margin);
}

bool pairs_blame_member(const Pair *row, int members) {
    const Pair *best = NULL; // of the sound ones
    int slow = 0, judged = 0;
    for (const Pair *pair = row; pair < row + members; pair++) {
        judged += !isnan(pair->usual);
        if (!isnan(pair->usual) && !pair_is_suspect(pair) && (!best || is_faster(pair, best)))
            best = pair;
    }
    for (const Pair *pair = row; pair < row + members; pair++)
        slow +=
            pair_is_slow(pair) && !(best && pair->seconds > SLOW * seconds_at(best, pair->latency));
    return slow > 1 && 2 * slow > judged;
}
