// Findings that compare ranks with each other. In the real step everyone waits for the slowest, so
// these use only what was timed uncoupled, and hold a suspect's best time against the others'
// usual.
#include "analysis/findings_internal.h"
#include "analysis/statistics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Where ranks take turns, the scheduler alone spreads their times, so the bar is higher.
static const double SLOW_RANK = 1.2, SLOW_RANK_SHARING_CORES = 3, SLOW_RANK_SECONDS = 5e-6;
static const double SLOW_LINK = 2, SLOW_LINK_SECONDS = 50e-6, SLOW_LINK_TURN_SECONDS = 10e-3;
static const double SLOW_LINK_SHARE_OF_STEP = 0.05;
static const double UNEVEN_CELLS = 1.1, UNEVEN_SECONDS = 1.05;

// A GPU with all its ranks, since which of them it serves first means nothing; or a CPU rank.
typedef struct {
    double cells, seconds, best_seconds;
    int ranks;
} Device;

typedef struct {
    int count;
    Device *device;
    int *of_rank;
} Devices;

static int by_gpu(const void *left, const void *right) {
    const RankEvidence *a = *(const RankEvidence *const *)left;
    const RankEvidence *b = *(const RankEvidence *const *)right;
    if (a->host != b->host)
        return a->host - b->host;
    return strcmp(a->seat.gpu.uuid, b->seat.gpu.uuid);
}

static Devices devices_create(const Inquiry *inquiry) {
    const size_t ranks = (size_t)inquiry->ranks;
    const RankEvidence **order = (const RankEvidence **)allocate(ranks, sizeof(void *));
    for (size_t i = 0; i < ranks; i++)
        order[i] = &inquiry->evidence->ranks[i];
    qsort((void *)order, ranks, sizeof(void *), by_gpu);

    Devices devices = {0, allocate(ranks, sizeof(Device)), allocate(ranks, sizeof(int))};
    for (size_t i = 0; i < ranks; i++) {
        const RankEvidence *rank = order[i];
        if (!i || !rank->seat.gpu.uuid[0] ||
            by_gpu((const void *)&order[i - 1], (const void *)&order[i]) != 0)
            devices.device[devices.count++] = (Device){0, NAN, NAN, 0};
        Device *device = &devices.device[devices.count - 1];
        device->cells += (double)rank->cells;
        device->seconds = fmax(device->seconds, rank->compute_seconds);
        device->best_seconds = fmax(device->best_seconds, rank->best_compute_seconds);
        device->ranks++;
        devices.of_rank[rank - inquiry->evidence->ranks] = devices.count - 1;
    }
    free((void *)order);
    return devices;
}

static void devices_free(Devices *devices) {
    free(devices->device);
    free(devices->of_rank);
}

static double usual_seconds(const Devices *devices, bool per_cell) {
    double *values = allocate((size_t)devices->count, sizeof *values);
    for (int i = 0; i < devices->count; i++)
        values[i] = devices->device[i].seconds / (per_cell ? devices->device[i].cells : 1);
    const double median = statistics_median(values, devices->count);
    free(values);
    return median;
}

// A larger box takes longer and a tiny one takes longer per cell; a slow rank does both.
void find_slow_ranks(Inquiry *inquiry) {
    const RankEvidence *ranks = inquiry->evidence->ranks;
    Devices devices = devices_create(inquiry);
    const double usual = usual_seconds(&devices, false), per_cell = usual_seconds(&devices, true);
    double worst_ratio = 0, worst_seconds = 0;
    for (int rank = 0; rank < inquiry->ranks; rank++) {
        const Device *device = &devices.device[devices.of_rank[rank]];
        const double expected = fmax(usual, per_cell * device->cells);
        const double bar = ranks[rank].seat.shares_cores ? SLOW_RANK_SHARING_CORES : SLOW_RANK;
        inquiry->named[rank] = device->best_seconds > bar * expected + SLOW_RANK_SECONDS;
        if (inquiry->named[rank] && device->seconds / expected > worst_ratio) {
            worst_ratio = device->seconds / expected;
            worst_seconds = device->seconds;
        }
    }
    devices_free(&devices);
    if (!findings_count_named(inquiry))
        return;
    prose_add(&inquiry->prose, "With no neighbour to wait for, ");
    findings_list_named(inquiry);
    prose_add(&inquiry->prose,
              " took up to %.1f times the usual time to compute (%s a step), and the other ranks "
              "wait for that. Look there for other jobs, throttling or wrong binding, or leave the "
              "host out.",
              worst_ratio, prose_seconds(worst_seconds).text);
    findings_file(inquiry, "slow_ranks");
}

static void describe_imbalance(Inquiry *inquiry, double cells, double seconds, bool uneven_gpus) {
    prose_add(&inquiry->prose,
              "The largest share of the grid is %.0f%% above the mean, and takes %.0f%% longer to "
              "compute (",
              100 * (cells - 1), 100 * (seconds - 1));
    findings_list_named(inquiry);
    prose_add(&inquiry->prose, "). %s",
              uneven_gpus ? "Start the same number of ranks on every GPU."
                          : "Choose a process_grid or rank count that divides the grid evenly.");
    findings_file(inquiry, "load_imbalance");
}

void find_load_imbalance(Inquiry *inquiry) {
    Devices devices = devices_create(inquiry);
    double mean_cells = 0, mean_seconds = 0, most_cells = 0;
    bool uneven_gpus = false;
    for (int i = 0; i < devices.count; i++) {
        mean_cells += devices.device[i].cells / devices.count;
        mean_seconds += devices.device[i].best_seconds / devices.count;
        most_cells = fmax(most_cells, devices.device[i].cells);
        uneven_gpus |= devices.device[i].ranks != devices.device[0].ranks;
    }
    double their_seconds = 0;
    for (int rank = 0; rank < inquiry->ranks; rank++) {
        const Device *device = &devices.device[devices.of_rank[rank]];
        inquiry->named[rank] = device->cells == most_cells;
        their_seconds += inquiry->named[rank] ? device->best_seconds : 0;
    }
    devices_free(&devices);
    const double cells = most_cells / mean_cells;
    const double seconds = their_seconds / findings_count_named(inquiry) / mean_seconds;
    if (cells > UNEVEN_CELLS && seconds > UNEVEN_SECONDS)
        describe_imbalance(inquiry, cells, seconds, uneven_gpus);
}

// Links are held only against their like: the same axis, path and reach.
typedef struct {
    const Link *link;
    int kind;
    double usual_seconds;
    bool slow;
} Suspect;

static int kind_of(const Link *link, const RankEvidence *ranks) {
    const int reach = link->source == link->destination                           ? 0
                      : ranks[link->source].host == ranks[link->destination].host ? 1
                                                                                  : 2;
    return reach * DIRECTIONS + (int)smaller(link->direction, direction_opposite(link->direction));
}

static int by_kind(const void *left, const void *right) {
    const Suspect *a = left, *b = right;
    return a->kind != b->kind ? a->kind - b->kind : strcmp(a->link->path, b->link->path);
}

static Suspect *list_links(const Inquiry *inquiry, int *count) {
    const RankEvidence *ranks = inquiry->evidence->ranks;
    Suspect *suspects = allocate((size_t)inquiry->ranks * DIRECTIONS, sizeof *suspects);
    *count = 0;
    for (int rank = 0; rank < inquiry->ranks; rank++)
        for (int i = 0; i < ranks[rank].link_count; i++) {
            const Link *link = &ranks[rank].links[i];
            suspects[(*count)++] = (Suspect){.link = link, .kind = kind_of(link, ranks)};
        }
    qsort(suspects, (size_t)*count, sizeof *suspects, by_kind);
    return suspects;
}

static void judge_alike(const Inquiry *inquiry, Suspect *alike, int count) {
    const Evidence *evidence = inquiry->evidence;
    double *values = allocate((size_t)count, sizeof *values);
    for (int i = 0; i < count; i++)
        values[i] = alike[i].link->seconds;
    const double usual = statistics_median(values, count);
    for (int i = 0; i < count; i++)
        values[i] = (double)alike[i].link->bytes;
    const double usual_bytes = statistics_median(values, count);
    free(values);

    const double least_excess =
        fmax(findings_take_turns(inquiry) ? SLOW_LINK_TURN_SECONDS : SLOW_LINK_SECONDS,
             SLOW_LINK_SHARE_OF_STEP * evidence->step.value * evidence->config->fuse);
    for (int i = 0; i < count; i++) {
        const Link *link = alike[i].link;
        // The ranks on one GPU queue for its copy engines.
        const double queue = fmax(1, evidence->ranks[link->destination].seat.gpu_ranks);
        const double expected = usual * fmax(1, (double)link->bytes / usual_bytes);
        alike[i].usual_seconds = expected;
        alike[i].slow = link->seconds > fmax(SLOW_LINK, queue) * expected &&
                        link->seconds > expected + least_excess;
    }
}

// A bad adapter slows every link that it is on, and its neighbours' only that one. So the end with
// more slow links is to blame: by host, then by rank, and else the sender, as the receiver only
// waits.
static void name_culprits(Inquiry *inquiry, const Suspect *suspects, int count) {
    const RankEvidence *ranks = inquiry->evidence->ranks;
    int *at_rank = allocate((size_t)inquiry->ranks, sizeof *at_rank);
    int *at_host = allocate((size_t)inquiry->ranks, sizeof *at_host);
    for (int i = 0; i < count; i++) {
        const int source = suspects[i].link->source, destination = suspects[i].link->destination;
        at_rank[source] += suspects[i].slow;
        at_rank[destination] += suspects[i].slow;
        at_host[ranks[source].host] += suspects[i].slow;
        at_host[ranks[destination].host] += suspects[i].slow;
    }
    for (int i = 0; i < count; i++) {
        const int source = suspects[i].link->source, destination = suspects[i].link->destination;
        int lead = at_host[ranks[source].host] - at_host[ranks[destination].host];
        if (!lead)
            lead = at_rank[source] - at_rank[destination];
        inquiry->named[lead >= 0 ? source : destination] |= suspects[i].slow;
    }
    free(at_rank);
    free(at_host);
}

static void describe_slow_links(Inquiry *inquiry, const Suspect *worst, int slow) {
    const RankEvidence *ranks = inquiry->evidence->ranks;
    const Link *link = worst->link;
    prose_add(&inquiry->prose, "%s at ", prose_plural(slow, "slow link").text);
    findings_list_named(inquiry);
    prose_add(
        &inquiry->prose,
        ". The worst, from rank %d to rank %d on %s, took %s for %s, where its like take %s. ",
        link->source, link->destination, ranks[link->destination].seat.host,
        prose_seconds(link->seconds).text, text_bytes((double)link->bytes).text,
        prose_seconds(worst->usual_seconds).text);
    prose_add(&inquiry->prose, "%s",
              ranks[link->source].host == ranks[link->destination].host
                  ? "It stays within that host: look there for other jobs or wrong binding."
                  : "Check that host's adapter and cabling; placement=shuffle shows whether the "
                    "fault stays with the host.");
    findings_file(inquiry, "slow_links");
}

void find_slow_links(Inquiry *inquiry) {
    int count = 0;
    Suspect *suspects = list_links(inquiry, &count);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && by_kind(&suspects[first], &suspects[end]) == 0)
            end++;
        judge_alike(inquiry, &suspects[first], end - first);
    }
    const Suspect *worst = NULL;
    int slow = 0;
    for (int i = 0; i < count; i++) {
        slow += suspects[i].slow;
        if (suspects[i].slow && (!worst || suspects[i].link->seconds > worst->link->seconds))
            worst = &suspects[i];
    }
    if (worst) {
        name_culprits(inquiry, suspects, count);
        describe_slow_links(inquiry, worst, slow);
    }
    free(suspects);
}
