// What --tune found, and how it is printed and saved. Nothing here is collective.
#pragma once

#include "config/config.h"
#include "util/prose.h"

// In the order of the ranking.
typedef enum { OUTCOME_PASSED, OUTCOME_FAILED, OUTCOME_SKIPPED } Outcome;

typedef struct {
    Config config; // the user's, with this candidate's choices in it
    Outcome outcome;
    Error why;               // unless it passed
    double seconds_per_step; // the median timing's; NAN unless it passed
    double spread;           // (slowest - fastest timing) / median; NAN from a single timing
} Candidate;

typedef struct {
    int ranks;
    int64_t values; // cells x variables
    // The field that every candidate must reach from random data. The first to run sets it.
    int64_t check_steps; // 0: not set yet
    uint64_t checksum;
    double seconds;
    bool complete; // false: time ran out first
    int count;
    Candidate *candidates; // the fastest first
    Path path;             // the tuned config; empty if none was written
} Ranking;

// `config` with no trace of any choice that a search makes.
Config tune_undecided(const Config *config);

// Those choices, as key=value words.
Prose tune_describe(const Config *config);

// Sets ranking->path, and refuses one that cannot be written.
bool tune_prepare_file(Ranking *ranking, const Config *config, Error *error);

// Keeps an earlier file of that name unless it is this search's own, unedited.
bool tune_write_file(const Ranking *ranking, Error *error);

void tune_print(const Ranking *ranking);
void tune_print_json(const Ranking *ranking);
