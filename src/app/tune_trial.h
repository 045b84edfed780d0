// Verifies and times one candidate of --tune.
#pragma once

#include "device/machine.h"
#include "report/tune_report.h"

// The field that every candidate must reach from random data. The first to run sets it.
typedef struct {
    int64_t steps; // 0: not set yet
    uint64_t checksum;
} Reference;

// Collective. Fills in the candidate's outcome and figures, the same on every rank.
void tune_trial(Candidate *candidate, const Config *config, const Machine *machine,
                Reference *reference);
