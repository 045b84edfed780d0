// Findings that compare ranks with each other. In the real step everyone waits for the slowest, so
// these use only what was timed with no neighbour to wait for. They compare a rank's best time with
// the median of all ranks.
#include "analysis/draft.h"
#include "analysis/statistics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Where ranks take turns, the scheduler alone spreads their times, so the bar is higher.
static const double SLOW_RANK = 1.2, SLOW_RANK_SHARING_CORES = 3, SLOW_RANK_SECONDS = 5e-6;
static const double SLOW_LINK = 2, SLOW_LINK_SECONDS = 50e-6, SLOW_LINK_TURN_SECONDS = 10e-3;
static const double SLOW_LINK_SHARE_OF_STEP = 0.05;
static const double UNEVEN_CELLS = 1.1, UNEVEN_SECONDS = 1.05;

// A CPU rank, or a GPU with all its ranks. The order in which a GPU serves them means nothing.
typedef struct {
    double cells, seconds, best_seconds;
    int ranks;
} Processor;

typedef struct {
    int count;
    Processor *processor;
    int *of_rank;
} Processors;

static int by_gpu(const void *left, const void *right) {
    const RankEvidence *a = *(const RankEvidence *const *)left;
    const RankEvidence *b = *(const RankEvidence *const *)right;
    if (a->host != b->host)
        return a->host - b->host;
    return strcmp(a->info.gpu.uuid, b->info.gpu.uuid);
}

static Processors processors_create(const Draft *draft) {
    const size_t ranks = (size_t)draft->ranks;
    const RankEvidence **order = (const RankEvidence **)allocate(ranks, sizeof(void *));
    for (size_t i = 0; i < ranks; i++)
        order[i] = &draft->evidence->ranks[i];
    qsort((void *)order, ranks, sizeof(void *), by_gpu);

    Processors processors = {0, allocate(ranks, sizeof(Processor)), allocate(ranks, sizeof(int))};
    for (size_t i = 0; i < ranks; i++) {
        const RankEvidence *rank = order[i];
        if (!i || !rank->info.gpu.uuid[0] ||
            by_gpu((const void *)&order[i - 1], (const void *)&order[i]) != 0)
            processors.processor[processors.count++] = (Processor){0, NAN, NAN, 0};
        Processor *processor = &processors.processor[processors.count - 1];
        processor->cells += (double)rank->cells;
        processor->seconds = fmax(processor->seconds, rank->compute_seconds);
        processor->best_seconds = fmax(processor->best_seconds, rank->best_compute_seconds);
        processor->ranks++;
        processors.of_rank[rank - draft->evidence->ranks] = processors.count - 1;
    }
    free((void *)order);
    return processors;
}

static void processors_free(Processors *processors) {
    free(processors->processor);
    free(processors->of_rank);
}

static double usual_seconds(const Processors *processors, bool per_cell) {
    double *values = allocate((size_t)processors->count, sizeof *values);
    for (int i = 0; i < processors->count; i++)
        values[i] =
            processors->processor[i].seconds / (per_cell ? processors->processor[i].cells : 1);
    const double median = statistics_median(values, processors->count);
    free(values);
    return median;
}

// A rank is slow only if it takes longer both in all and per cell: a large box explains the first,
// and a tiny one the second.
void find_slow_ranks(Draft *draft) {
    const RankEvidence *ranks = draft->evidence->ranks;
    Processors processors = processors_create(draft);
    const double usual = usual_seconds(&processors, false),
                 per_cell = usual_seconds(&processors, true);
    double worst_ratio = 0, worst_seconds = 0;
    for (int rank = 0; rank < draft->ranks; rank++) {
        const Processor *processor = &processors.processor[processors.of_rank[rank]];
        const double expected = fmax(usual, per_cell * processor->cells);
        const double bar = ranks[rank].info.shares_cores ? SLOW_RANK_SHARING_CORES : SLOW_RANK;
        draft->named[rank] = processor->best_seconds > bar * expected + SLOW_RANK_SECONDS;
        if (draft->named[rank] && processor->seconds / expected > worst_ratio) {
            worst_ratio = processor->seconds / expected;
            worst_seconds = processor->seconds;
        }
    }
    processors_free(&processors);
    if (!draft_count_named(draft))
        return;
    draft_add(draft, "With no neighbour to wait for, ");
    draft_list_named(draft);
    draft_add(draft,
              " took up to %.1f times the usual time to compute (%s a step), and the other ranks "
              "wait for that. Look there for other jobs, throttling or wrong binding, or leave the "
              "host out.",
              worst_ratio, prose_seconds(worst_seconds).text);
    if (draft->evidence->setup->for_library)
        draft_add(draft, " That is, unless your kernel has more to do per cell there.");
    draft_submit(draft, "slow_ranks");
}

static void describe_imbalance(Draft *draft, double cells, double seconds, bool uneven_gpus) {
    draft_add(draft,
              "The largest share of the grid is %.0f%% above the mean, and takes %.0f%% longer to "
              "compute (",
              100 * (cells - 1), 100 * (seconds - 1));
    draft_list_named(draft);
    draft_add(draft, "). %s",
              uneven_gpus ? "Start the same number of ranks on every GPU."
                          : "Choose a process_grid or rank count that divides the grid evenly.");
    draft_submit(draft, "load_imbalance");
}

void find_load_imbalance(Draft *draft) {
    Processors processors = processors_create(draft);
    double mean_cells = 0, mean_seconds = 0, most_cells = 0;
    bool uneven_gpus = false;
    for (int i = 0; i < processors.count; i++) {
        mean_cells += processors.processor[i].cells / processors.count;
        mean_seconds += processors.processor[i].best_seconds / processors.count;
        most_cells = fmax(most_cells, processors.processor[i].cells);
        uneven_gpus |= processors.processor[i].ranks != processors.processor[0].ranks;
    }
    double their_seconds = 0;
    for (int rank = 0; rank < draft->ranks; rank++) {
        const Processor *processor = &processors.processor[processors.of_rank[rank]];
        draft->named[rank] = processor->cells == most_cells;
        their_seconds += draft->named[rank] ? processor->best_seconds : 0;
    }
    processors_free(&processors);
    const double cells = most_cells / mean_cells;
    const double seconds = their_seconds / draft_count_named(draft) / mean_seconds;
    if (cells > UNEVEN_CELLS && seconds > UNEVEN_SECONDS)
        describe_imbalance(draft, cells, seconds, uneven_gpus);
}

// A link is compared only with others on the same axis and transport that go as far: within a rank,
// within a host, or between hosts.
typedef struct {
    const Link *link;
    int kind;
    double usual_seconds;
    bool slow;
} RatedLink;

static int kind_of(const Link *link, const RankEvidence *ranks) {
    const int reach = link->source == link->destination                           ? 0
                      : ranks[link->source].host == ranks[link->destination].host ? 1
                                                                                  : 2;
    return reach * DIRECTIONS + (int)smaller(link->direction, direction_opposite(link->direction));
}

static int by_kind(const void *left, const void *right) {
    const RatedLink *a = left, *b = right;
    return a->kind != b->kind ? a->kind - b->kind : strcmp(a->link->path, b->link->path);
}

static RatedLink *list_links(const Draft *draft, int *count) {
    const RankEvidence *ranks = draft->evidence->ranks;
    RatedLink *rated = allocate((size_t)draft->ranks * DIRECTIONS, sizeof *rated);
    *count = 0;
    for (int rank = 0; rank < draft->ranks; rank++)
        for (int i = 0; i < ranks[rank].link_count; i++) {
            const Link *link = &ranks[rank].links[i];
            rated[(*count)++] = (RatedLink){.link = link, .kind = kind_of(link, ranks)};
        }
    qsort(rated, (size_t)*count, sizeof *rated, by_kind);
    return rated;
}

static void judge_alike(const Draft *draft, RatedLink *alike, int count) {
    const Evidence *evidence = draft->evidence;
    double *values = allocate((size_t)count, sizeof *values);
    for (int i = 0; i < count; i++)
        values[i] = alike[i].link->seconds;
    const double usual = statistics_median(values, count);
    for (int i = 0; i < count; i++)
        values[i] = (double)alike[i].link->bytes;
    const double usual_bytes = statistics_median(values, count);
    free(values);

    const double least_excess =
        fmax(ranks_take_turns(draft) ? SLOW_LINK_TURN_SECONDS : SLOW_LINK_SECONDS,
             SLOW_LINK_SHARE_OF_STEP * evidence->step.value * evidence->setup->fuse);
    for (int i = 0; i < count; i++) {
        const Link *link = alike[i].link;
        // The ranks on one GPU queue for its copy engines.
        const double queue = fmax(1, evidence->ranks[link->destination].info.gpu_ranks);
        const double expected = usual * fmax(1, (double)link->bytes / usual_bytes);
        alike[i].usual_seconds = expected;
        alike[i].slow = link->seconds > fmax(SLOW_LINK, queue) * expected &&
                        link->seconds > expected + least_excess;
    }
}

// A bad adapter slows all of its host's links, but only one link of each neighbour. So we blame the
// end that has more slow links: by host, then by rank. In a tie we blame the sender.
static void blame_ends(Draft *draft, const RatedLink *rated, int count) {
    const RankEvidence *ranks = draft->evidence->ranks;
    int *at_rank = allocate((size_t)draft->ranks, sizeof *at_rank);
    int *at_host = allocate((size_t)draft->ranks, sizeof *at_host);
    for (int i = 0; i < count; i++) {
        const int source = rated[i].link->source, destination = rated[i].link->destination;
        at_rank[source] += rated[i].slow;
        at_rank[destination] += rated[i].slow;
        at_host[ranks[source].host] += rated[i].slow;
        at_host[ranks[destination].host] += rated[i].slow;
    }
    for (int i = 0; i < count; i++) {
        const int source = rated[i].link->source, destination = rated[i].link->destination;
        int lead = at_host[ranks[source].host] - at_host[ranks[destination].host];
        if (!lead)
            lead = at_rank[source] - at_rank[destination];
        draft->named[lead >= 0 ? source : destination] |= rated[i].slow;
    }
    free(at_rank);
    free(at_host);
}

static void describe_slow_links(Draft *draft, const RatedLink *worst, int slow) {
    const RankEvidence *ranks = draft->evidence->ranks;
    const Link *link = worst->link;
    draft_add(draft, "%s at ", prose_plural(slow, "slow link").text);
    draft_list_named(draft);
    prose_add(
        &draft->prose,
        ". The worst, from rank %d to rank %d on %s, took %s for %s, where its like take %s. ",
        link->source, link->destination, ranks[link->destination].info.host,
        prose_seconds(link->seconds).text, text_bytes((double)link->bytes).text,
        prose_seconds(worst->usual_seconds).text);
    draft_add(draft, "%s",
              ranks[link->source].host == ranks[link->destination].host
                  ? "It stays within that host: look there for other jobs or wrong binding."
              : draft->evidence->setup->for_library
                  ? "Check that host's adapter and cabling."
                  : "Check that host's adapter and cabling; placement=shuffle shows whether the "
                    "fault stays with the host.");
    draft_submit(draft, "slow_links");
}

void find_slow_links(Draft *draft) {
    int count = 0;
    RatedLink *rated = list_links(draft, &count);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && by_kind(&rated[first], &rated[end]) == 0)
            end++;
        judge_alike(draft, &rated[first], end - first);
    }
    const RatedLink *worst = NULL;
    int slow = 0;
    for (int i = 0; i < count; i++) {
        Results *results = draft->results;
        if (rated[i].slow) {
            results->slow_links = grow(results->slow_links, (size_t)slow, sizeof(SlowLink));
            results->slow_links[slow] =
                (SlowLink){rated[i].link->source, rated[i].link->destination,
                           rated[i].link->seconds, rated[i].usual_seconds};
            results->slow_link_count = ++slow;
        }
        if (rated[i].slow && (!worst || rated[i].link->seconds > worst->link->seconds))
            worst = &rated[i];
    }
    if (worst) {
        blame_ends(draft, rated, count);
        describe_slow_links(draft, worst, slow);
    }
    free(rated);
}
