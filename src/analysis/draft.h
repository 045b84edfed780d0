// A finding while a rule is writing it, and the rules. Each adds at most one finding.
#pragma once

#include "analysis/findings.h"
#include "util/prose.h"

// Cores or a GPU are busy once other work takes this share of them.
static const double BUSY_SHARE = 0.1;

typedef struct {
    const Evidence *evidence;
    Results *results;
    int ranks;
    bool *named; // by rank: those that the next finding names
    Prose prose; // its text
} Draft;

#define draft_add(draft, ...) prose_add(&(draft)->prose, __VA_ARGS__)

// Adds "rank 3 on a, ranks 8-11 on b" to the text, shortened if there are many.
void draft_list_named(Draft *draft);
int draft_count_named(const Draft *draft);
const RankEvidence *draft_first_named(const Draft *draft); // or NULL

// Adds the text and the named ranks to the results, under a code.
void draft_submit(Draft *draft, const char *code);
bool already_found(const Draft *draft, const char *code);

// Whether some ranks may take turns on a GPU, or on a GPU or a core, and so stand still for long.
bool gpus_take_turns(const Draft *draft);
bool ranks_take_turns(const Draft *draft);

// findings_machine.c
void find_time_slicing(Draft *draft);
void find_unknown_sharing(Draft *draft);
void find_shared_gpu(Draft *draft);
void find_failed_links(Draft *draft);
void find_oversubscription(Draft *draft);
void find_other_work(Draft *draft);
void find_slow_device_mpi(Draft *draft);

// findings_hardware.c
void find_throttled_gpus(Draft *draft);
void find_degraded_pcie(Draft *draft);
void find_far_from_gpu(Draft *draft);

// findings_outliers.c
void find_slow_ranks(Draft *draft);
void find_load_imbalance(Draft *draft);

// findings_links.c
void find_slow_links(Draft *draft);

// findings_loop.c
void find_shortened(Draft *draft);
void find_stall(Draft *draft);
void find_jitter(Draft *draft);
void find_noise(Draft *draft);
void find_fuse_cut_short(Draft *draft);

// findings_overlap.c
void find_boundary_queued(Draft *draft);
void find_late_messages(Draft *draft);
void find_launch_bound(Draft *draft);
void find_long_exchange(Draft *draft);
void find_long_reductions(Draft *draft);
void find_serial_schedule(Draft *draft);
void find_nothing_to_overlap(Draft *draft);
