// Reads the measurements of all ranks, and says what limited the run and what to change.
// docs/analysis.md lists the codes and their thresholds.
#pragma once

#include "analysis/results.h"

// Holds no pointers, so it can be gathered as bytes.
typedef struct {
    Seat seat;
    int host; // numbered from 0
    int64_t cells;
    double compute_seconds, best_compute_seconds; // uncoupled
    Milestones together, alone;
    int link_count;
    Link links[DIRECTIONS]; // those that end here
} RankEvidence;

// What was not measured is NAN, and supports no finding.
typedef struct {
    const Config *config;
    const Summary *summary;
    const RankEvidence *ranks; // summary->ranks of them
    Estimate compute, exchange, step;
} Evidence;

// Replaces results->findings, causes before their symptoms.
void findings_draw(const Evidence *evidence, Results *results);
