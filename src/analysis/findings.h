// Reads the measurements of all ranks, and says what limited the run and what to change.
// docs/analysis.md lists the codes. The thresholds are beside their rules.
#pragma once

#include "analysis/results.h"
#include "halo/settings.h"

typedef struct {
    Backend backend;
    Priority priority;
    TransportKind transport;
    Schedule schedule;
    LaunchFirst launch_first;
    int fuse, most_fuse; // the second is the most that the thinnest box allows
    bool graphs, sweeps_whole;
    bool for_library;             // whose caller has no `fuse`, `graph`, `placement` or --tune
    const char *resident;         // the settings for that schedule; empty where it cannot run
    const char *fewer_reductions; // advice; NULL if the step has none
} RunSetup;

// Replaces results->findings, causes before their symptoms, given every rank's evidence. What was
// not measured is NAN, and supports no finding.
void findings_draw(const RunSetup *setup, const RankEvidence *ranks, Results *results);
