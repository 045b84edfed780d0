// What --tune found, and how it is printed and saved. Nothing here is collective.
#pragma once

#include "config/config.h"

// In the order of the ranking.
typedef enum { OUTCOME_PASSED, OUTCOME_FAILED, OUTCOME_SKIPPED } Outcome;

typedef struct {
    int64_t process_grid[AXES];
    TransportKind transport;
    Choice graph;
    int fuse;
    Routing exchange;
    Schedule schedule;
    int reserve_sms;

    Outcome outcome;
    Error why;               // unless it passed
    double seconds_per_step; // the median timing's; NAN unless it passed
    double spread;           // (slowest - fastest timing) / median; NAN from a single timing
    uint64_t checksum;
} Candidate;

typedef struct {
    int ranks;
    int64_t values;      // cells x variables
    int64_t check_steps; // behind each checksum
    double seconds;
    bool complete; // false: time ran out first
    int count;
    Candidate *candidates; // the fastest first
    Path path;             // the tuned config; empty if none was written
} Ranking;

// `config` with the candidate's choices in it.
Config tune_apply(const Config *config, const Candidate *candidate);

// Sets ranking->path, and refuses one that cannot be written.
bool tune_prepare_file(Ranking *ranking, const Config *config, Error *error);

// Keeps an earlier file of that name unless it is this search's own, unedited.
bool tune_write_file(const Ranking *ranking, const Config *best, Error *error);

void tune_print(const Ranking *ranking, const Config *best);
void tune_print_json(const Ranking *ranking, const Config *best);
