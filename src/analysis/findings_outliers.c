// Findings that compare ranks with each other. In the real step everyone waits for the slowest, so
// these use only what was timed with no neighbour to wait for. They compare a rank's best time with
// the median of all ranks.
#include "analysis/draft.h"
#include "analysis/statistics.h"

#include <math.h>
#include <stdlib.h>

// Where ranks take turns, the scheduler alone spreads their times, so the bar is higher.
static const double SLOW_RANK = 1.2, SLOW_RANK_SHARING_CORES = 3, SLOW_RANK_SECONDS = 5e-6;
static const double NOTICEABLE_QUEUEING = 0.02;
static const double UNEVEN_CELLS = 1.1, UNEVEN_SECONDS = 1.05;

// A CPU rank, or a GPU with all its ranks. The order in which a GPU serves them means nothing.
typedef struct {
    double cells, seconds, best_seconds;
    int ranks;
} Processor;

// Indexed by RankInfo.processor, so some have no ranks, and no times. To be freed.
static Processor *list_processors(const Draft *draft) {
    Processor *processors = allocate((size_t)draft->rank_count, sizeof *processors);
    for (int i = 0; i < draft->rank_count; i++)
        processors[i] = (Processor){.seconds = NAN, .best_seconds = NAN};
    for (const RankEvidence *rank = draft->ranks; rank < draft->ranks + draft->rank_count; rank++) {
        Processor *processor = &processors[rank->info.processor];
        processor->cells += (double)rank->cells;
        processor->seconds = fmax(processor->seconds, rank->compute_seconds);
        processor->best_seconds = fmax(processor->best_seconds, rank->best_compute_seconds);
        processor->ranks++;
    }
    return processors;
}

static double usual_seconds(const Processor *processors, int count, bool per_cell) {
    double *values = allocate((size_t)count, sizeof *values);
    for (int i = 0; i < count; i++)
        values[i] = processors[i].seconds / (per_cell ? processors[i].cells : 1);
    const double median = statistics_median(values, count);
    free(values);
    return median;
}

// A rank is slow only if it takes longer both in all and per cell: a large box explains the first,
// and a tiny one the second.
void find_slow_ranks(Draft *draft) {
    const RankEvidence *ranks = draft->ranks;
    Processor *processors = list_processors(draft);
    const double usual = usual_seconds(processors, draft->rank_count, false),
                 per_cell = usual_seconds(processors, draft->rank_count, true);
    double worst_ratio = 0, worst_seconds = 0;
    Slowness *slowness = draft->results->slowness =
        allocate((size_t)draft->rank_count, sizeof(Slowness));
    for (int rank = 0; rank < draft->rank_count; rank++) {
        const Processor *processor = &processors[ranks[rank].info.processor];
        const double expected = fmax(usual, per_cell * processor->cells);
        const double queued = fmax(ranks[rank].queued_share, ranks[rank].gpu_taken_share);
        const double bar = ranks[rank].info.shares_cores || queued > NOTICEABLE_QUEUEING
                               ? SLOW_RANK_SHARING_CORES / (1 - queued)
                               : SLOW_RANK;
        draft->named[rank] = processor->best_seconds > bar * expected + SLOW_RANK_SECONDS;
        slowness[rank] = (Slowness){rank, processor->seconds / expected};
        if (draft->named[rank] && slowness[rank].ratio > worst_ratio) {
            worst_ratio = slowness[rank].ratio;
            worst_seconds = processor->seconds;
        }
    }
    free(processors);
    if (!draft_count_named(draft) || draft->results->unconfirmed)
        return;
    draft_add(draft,
              "With no neighbour to wait for, %s took up to %.1f times the usual time to compute "
              "(%s a step), and the other ranks wait for that. Look there for other jobs, "
              "throttling or wrong binding, or leave the host out.",
              draft_list_named(draft).text, worst_ratio, prose_seconds(worst_seconds).text);
    if (draft->setup->for_library)
        draft_add(draft, " That is, unless your kernel has more to do per cell there.");
}

void find_load_imbalance(Draft *draft) {
    Processor *processors = list_processors(draft);
    double count = 0, all_cells = 0, all_seconds = 0, most_cells = 0;
    bool uneven_gpus = false;
    for (const Processor *one = processors; one < processors + draft->rank_count; one++) {
        if (!one->ranks)
            continue;
        count++;
        all_cells += one->cells;
        all_seconds += one->best_seconds;
        most_cells = fmax(most_cells, one->cells);
        uneven_gpus |= one->ranks != processors[0].ranks;
    }
    double their_seconds = 0;
    for (int rank = 0; rank < draft->rank_count; rank++) {
        const Processor *processor = &processors[draft->ranks[rank].info.processor];
        draft->named[rank] = processor->cells == most_cells;
        their_seconds += draft->named[rank] ? processor->best_seconds : 0;
    }
    free(processors);
    const double cells = most_cells / (all_cells / count);
    const double seconds = their_seconds / draft_count_named(draft) / (all_seconds / count);
    if (cells > UNEVEN_CELLS && seconds > UNEVEN_SECONDS)
        draft_add(draft,
                  "The largest share of the grid is %.0f%% above the mean, and takes %.0f%% longer "
                  "to compute (%s). %s",
                  100 * (cells - 1), 100 * (seconds - 1), draft_list_named(draft).text,
                  uneven_gpus ? "Start the same number of ranks on every GPU."
                  : draft->results->level_count > 1
                      ? "Multigrid cuts the boxes on its coarse levels, so choose a grid whose "
                        "edges are the process_grid's times a power of 2."
                      : "Choose a process_grid or rank count that divides the grid evenly.");
}
