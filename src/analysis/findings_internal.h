// Shared by the files that draw findings. Each rule adds at most one.
#pragma once

#include "analysis/findings.h"
#include "util/prose.h"

typedef struct {
    const Evidence *evidence;
    Results *results;
    int ranks;
    bool *named; // by rank: those that the next finding names
    Prose prose; // its text
} Inquiry;

// Adds "rank 3 on a, ranks 8-11 on b" to the text, shortened if there are many.
void findings_list_named(Inquiry *inquiry);
int findings_count_named(const Inquiry *inquiry);

// Files the text and the named ranks under a code.
void findings_file(Inquiry *inquiry, const char *code);
bool findings_have(const Inquiry *inquiry, const char *code);

// Whether some ranks take turns on a GPU or a core, so that any of them may stand still for long.
bool findings_take_turns(const Inquiry *inquiry);

// findings_machine.c
void find_time_slicing(Inquiry *inquiry);
void find_oversubscription(Inquiry *inquiry);
void find_slow_device_mpi(Inquiry *inquiry);

// findings_outliers.c
void find_slow_ranks(Inquiry *inquiry);
void find_load_imbalance(Inquiry *inquiry);
void find_slow_links(Inquiry *inquiry);

// findings_overlap.c
void find_boundary_queued(Inquiry *inquiry);
void find_late_messages(Inquiry *inquiry);
void find_launch_bound(Inquiry *inquiry);
void find_long_exchange(Inquiry *inquiry);
void find_serial_schedule(Inquiry *inquiry);
void find_nothing_to_overlap(Inquiry *inquiry);
