// Compares links with each other, and lays the slow ones at a host's or a rank's door.
#include "analysis/draft.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double SLOW_LINK = 2, SLOW_LINK_SECONDS = 50e-6, SLOW_LINK_TURN_SECONDS = 10e-3;
static const double SLOW_LINK_ON_BUSY_HOST = 3;
static const double SLOW_LINK_SHARE_OF_STEP = 0.05;

// The pack, the copy and the wait may each have to queue for a GPU that other work uses too.
enum { GPU_TURNS_PER_TRIP = 3 };

// A link is compared only with others on the same axis and transport that also stay within a host,
// or also leave it.
typedef struct {
    const Link *link;
    int from_host, to_host;
    double load; // its bytes, times the links that are timed through the same adapter at once
    double usual_seconds;
    bool suspect, slow; // far slower than its like; by more than waiting for a turn explains
} RatedLink;

static int kind_of(const RatedLink *rated) {
    const int direction = rated->link->direction;
    return (rated->from_host != rated->to_host) * DIRECTIONS +
           (int)smaller(direction, direction_opposite(direction));
}

static int by_kind(const RatedLink *a, const RatedLink *b) {
    return kind_of(a) != kind_of(b) ? kind_of(a) - kind_of(b)
                                    : strcmp(a->link->path, b->link->path);
}

static int by_kind_then_time(const void *left, const void *right) {
    const RatedLink *a = left, *b = right;
    return by_kind(a, b)
               ? by_kind(a, b)
               : (a->link->seconds > b->link->seconds) - (a->link->seconds < b->link->seconds);
}

// A rank's messages to itself cross no link.
static RatedLink *list_links(const Draft *draft, int *count) {
    const RankEvidence *ranks = draft->ranks;
    RatedLink *rated = allocate((size_t)draft->rank_count * DIRECTIONS, sizeof *rated);
    int(*leaving)[DIRECTIONS] = allocate((size_t)draft->rank_count, sizeof *leaving);
    int(*arriving)[DIRECTIONS] = allocate((size_t)draft->rank_count, sizeof *arriving);
    *count = 0;
    for (int rank = 0; rank < draft->rank_count; rank++)
        for (const Link *link = ranks[rank].links;
             link < ranks[rank].links + ranks[rank].link_count; link++) {
            if (link->source == rank)
                continue;
            const int from = ranks[link->source].host, to = ranks[rank].host;
            rated[(*count)++] = (RatedLink){.link = link, .from_host = from, .to_host = to};
            leaving[from][link->direction] += from != to;
            arriving[to][link->direction] += from != to;
        }
    for (RatedLink *one = rated; one < rated + *count; one++) {
        const int direction = one->link->direction;
        const int64_t crowd =
            larger(leaving[one->from_host][direction], arriving[one->to_host][direction]);
        one->load = (double)(one->link->bytes * (one->from_host == one->to_host ? 1 : crowd));
    }
    free((void *)leaving);
    free((void *)arriving);
    qsort(rated, (size_t)*count, sizeof *rated, by_kind_then_time);
    return rated;
}

// In a small job, one bad host touches most of the links. So as many of the slowest as one host has
// are left out of the norm, unless that would be all of them.
static int count_normal(const Draft *draft, const RatedLink *alike, int count) {
    int *at_host = allocate((size_t)draft->rank_count, sizeof *at_host), most = 0;
    for (const RatedLink *one = alike; one < alike + count; one++)
        if (one->from_host != one->to_host) {
            most = (int)larger(most, ++at_host[one->from_host]);
            most = (int)larger(most, ++at_host[one->to_host]);
        }
    free(at_host);
    return most < count ? count - most : count;
}

// They are sorted by time.
static void judge_alike(const Draft *draft, RatedLink *alike, int count) {
    const RatedLink *usual = &alike[(count_normal(draft, alike, count) - 1) / 2];
    const double least_excess =
        fmax(ranks_take_turns(draft) ? SLOW_LINK_TURN_SECONDS : SLOW_LINK_SECONDS,
             SLOW_LINK_SHARE_OF_STEP * draft->parts->step.value * draft->setup->fuse);
    for (RatedLink *one = alike; one < alike + count; one++) {
        const RankEvidence *from = &draft->ranks[one->link->source],
                           *to = &draft->ranks[one->link->destination];
        // The ranks on one GPU queue for its copy engines, and a busy host's network stack for a
        // core.
        const bool busy = fmax(from->queued_share, to->queued_share) > BUSY_SHARE;
        const double bar = fmax(busy ? SLOW_LINK_ON_BUSY_HOST : SLOW_LINK, to->info.gpu_ranks);
        const double doubt = fmax(from->link_doubt_seconds, to->link_doubt_seconds) +
                             GPU_TURNS_PER_TRIP * (from->gpu_turn_seconds + to->gpu_turn_seconds);
        one->usual_seconds = usual->link->seconds * fmax(1, one->load / usual->load);
        // A larger message may be just past MPI's eager limit, and then waits for a round trip.
        const double handshake =
            one->link->bytes > usual->link->bytes ? fmax(0, 2 * usual->link->latency_seconds) : 0;
        const double seconds = one->link->seconds - handshake,
                     excess = seconds - one->usual_seconds;
        one->suspect = seconds > bar * one->usual_seconds && excess > least_excess;
        one->slow = one->suspect && excess > doubt;
    }
}

// For each host, or each rank: with how many others it has a slow link. To be freed.
static int *count_slow_partners(const Draft *draft, const RatedLink *slow, int count, bool hosts) {
    int64_t *pairs = allocate((size_t)count, sizeof *pairs);
    for (int i = 0; i < count; i++) {
        const int from = hosts ? slow[i].from_host : slow[i].link->source,
                  to = hosts ? slow[i].to_host : slow[i].link->destination;
        pairs[i] = smaller(from, to) * draft->rank_count + larger(from, to);
    }
    qsort(pairs, (size_t)count, sizeof *pairs, ascending);
    int *partners = allocate((size_t)draft->rank_count, sizeof *partners);
    for (int i = 0; i < count; i++)
        if (!i || pairs[i] != pairs[i - 1]) {
            partners[pairs[i] / draft->rank_count]++;
            partners[pairs[i] % draft->rank_count] +=
                pairs[i] / draft->rank_count != pairs[i] % draft->rank_count;
        }
    free(pairs);
    return partners;
}

// A bad adapter is slow to all of its partners, and each of those only to that one. So we name the
// end with more slow partners. In a tie, the suspect links that follow the slow ones count too, and
// after that both ends are named. Returns whether that happened.
static bool name_ends(Draft *draft, const RatedLink *slow, int count, int with_suspects) {
    int *of_host = count_slow_partners(draft, slow, count, true),
        *suspected = count_slow_partners(draft, slow, with_suspects, true),
        *of_rank = count_slow_partners(draft, slow, count, false);
    bool tie = false;
    for (const RatedLink *one = slow; one < slow + count; one++) {
        const int source = one->link->source, destination = one->link->destination;
        int lead = of_host[one->from_host] - of_host[one->to_host];
        if (!lead)
            lead = suspected[one->from_host] - suspected[one->to_host];
        if (!lead)
            lead = of_rank[source] - of_rank[destination];
        draft->named[source] |= lead >= 0;
        draft->named[destination] |= lead <= 0;
        tie |= !lead;
    }
    free(of_host);
    free(suspected);
    free(of_rank);
    return tie;
}

static void describe(Draft *draft, const RatedLink *slow, int count, int with_suspects) {
    const RatedLink *worst = slow;
    for (int i = 1; i < count; i++)
        if (slow[i].link->seconds > worst->link->seconds)
            worst = &slow[i];
    const Link *link = worst->link;
    const bool tie = name_ends(draft, slow, count, with_suspects);
    const int blamed = draft->named[link->source] ? link->source : link->destination;
    draft_add(draft, "%s at %s. ", prose_plural(count, "slow link").text,
              draft_list_named(draft).text);
    draft_add(draft, "The worst, from rank %d to rank %d, took %s for %s, where its like take %s. ",
              link->source, link->destination, prose_seconds(link->seconds).text,
              text_bytes((double)link->bytes).text, prose_seconds(worst->usual_seconds).text);
    if (tie)
        draft_add(draft, "The times cannot say which end is at fault, so both are named. ");
    if (worst->from_host == worst->to_host)
        draft_add(draft, "It stays within that host: look there for other jobs or wrong binding.");
    else
        draft_add(draft, "Check the adapter and cabling of %s%s.",
                  tie ? "each" : draft->ranks[blamed].info.host,
                  draft->setup->for_library
                      ? ""
                      : "; placement=shuffle shows whether the fault stays with the host");
}

static int slow_then_suspect(const void *left, const void *right) {
    const RatedLink *a = left, *b = right;
    const int order = (b->slow + b->suspect) - (a->slow + a->suspect);
    return order ? order : by_kind_then_time(a, b);
}

void find_slow_links(Draft *draft) {
    Results *results = draft->results;
    if (draft->summary->emulated || results->unconfirmed)
        return;
    int count = 0, slow = 0, suspect = 0;
    RatedLink *rated = list_links(draft, &count);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && by_kind(&rated[first], &rated[end]) == 0)
            end++;
        judge_alike(draft, &rated[first], end - first);
    }
    qsort(rated, (size_t)count, sizeof *rated, slow_then_suspect);
    for (int i = 0; i < count; i++) {
        slow += rated[i].slow;
        suspect += rated[i].suspect;
    }

    results->slow_links = allocate((size_t)slow, sizeof(SlowLink));
    results->slow_link_count = slow;
    for (int i = 0; i < slow; i++)
        results->slow_links[i] = (SlowLink){rated[i].link->source, rated[i].link->destination,
                                            rated[i].link->seconds, rated[i].usual_seconds};
    if (slow)
        describe(draft, rated, slow, suspect);
    free(rated);
}
