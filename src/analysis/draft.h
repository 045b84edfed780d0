// A finding while a rule is writing it, and the rules.
#pragma once

#include "analysis/findings.h"
#include "util/prose.h"

// Cores or a GPU are busy once other work takes this share of them.
static const double BUSY_SHARE = 0.1;

typedef struct {
    const RunSetup *setup;
    const RankEvidence *ranks;
    int rank_count;
    Results *results;
    const Summary *summary; // these two are the results', for short
    const PartTimes *parts;
    bool *named; // by rank: those that the finding names
    Prose prose; // its text
} Draft;

#define draft_add(draft, ...) prose_add(&(draft)->prose, __VA_ARGS__)

// "rank 3 on a, ranks 8-11 on b", shortened if there are many.
Prose draft_list_named(const Draft *draft);
int draft_count_named(const Draft *draft);
const RankEvidence *draft_first_named(const Draft *draft); // or NULL

bool already_found(const Draft *draft, const char *code);

// Whether some ranks may take turns on a GPU, or on a GPU or a core, and so stand still for long.
bool gpus_take_turns(const Draft *draft);
bool ranks_take_turns(const Draft *draft);

// The findings' codes, in order. The rule for each is find_CODE(), and has found nothing if it adds
// no text. A rule may stay silent where an earlier one has explained what it sees.
// clang-format off
#define FOR_EACH_RULE(RULE) \
    /* findings_loop.c */ \
    RULE(cut_short) \
    /* findings_machine.c */ \
    RULE(gpu_time_sliced) RULE(mps_unknown) RULE(gpu_shared) \
    RULE(ipc_link_failed) RULE(cores_oversubscribed) RULE(other_work) \
    /* findings_hardware.c */ \
    RULE(gpu_throttled) RULE(pcie_degraded) RULE(far_from_gpu) \
    /* findings_loop.c */ \
    RULE(stall) RULE(jitter) RULE(fuse_cut_short) RULE(noisy_timings) \
    /* findings_outliers.c, and for the links findings_links.c */ \
    RULE(slow_ranks) RULE(slow_links) RULE(load_imbalance) \
    /* findings_overlap.c */ \
    RULE(one_piece) RULE(boundary_queued) RULE(messages_late) RULE(launch_bound) \
    RULE(coarse_levels_bound) RULE(exchange_bound) RULE(reduction_bound) \
    RULE(device_mpi_slow) \
    RULE(serial_schedule) RULE(nothing_to_overlap)
// clang-format on

#define DECLARE_RULE(code) void find_##code(Draft *draft);
FOR_EACH_RULE(DECLARE_RULE)
