#include "analysis/draft.h"

#include <stdlib.h>
#include <string.h>

// A rule may stay silent where an earlier one has explained what it sees.
static void (*const RULES[])(Draft *) = {
    find_shortened,          find_time_slicing,    find_unknown_sharing,
    find_shared_gpu,         find_failed_links,    find_oversubscription,
    find_other_work,         find_throttled_gpus,  find_degraded_pcie,
    find_far_from_gpu,       find_stall,           find_jitter,
    find_fuse_cut_short,     find_noise,           find_slow_ranks,
    find_slow_links,         find_load_imbalance,  find_boundary_queued,
    find_late_messages,      find_launch_bound,    find_long_exchange,
    find_long_reductions,    find_slow_device_mpi, find_serial_schedule,
    find_nothing_to_overlap,
};

void findings_draw(const Evidence *evidence, Results *results) {
    const int ranks = evidence->summary->ranks;
    bool *named = allocate((size_t)ranks, sizeof *named);
    results_clear_findings(results);
    for (size_t i = 0; i < COUNT_OF(RULES); i++) {
        memset(named, 0, (size_t)ranks * sizeof *named);
        Draft draft = {.evidence = evidence, .results = results, .ranks = ranks, .named = named};
        RULES[i](&draft);
    }
    free(named);
}
