// What a run measured: the one source of the report, the JSON and the HDF5 file.
// A figure that was not measured is NAN. Member names are the names in the outputs.
#pragma once

#include "device/device.h"

enum { HOST_BYTES = 72, MAX_SAMPLES = 10000, MAX_CHECKS = 4 };

typedef enum {
    PHASE_BOUNDARY, // boundary update and pack
    PHASE_COPY_OUT,
    PHASE_MESSAGE_WAIT,
    PHASE_COPY_IN,
    PHASE_UNPACK, // also the ghosts that need no message: walls, and a rank's own wrap-around
    PHASE_BULK,
    PHASES
} Phase;

const char *phase_name(Phase phase); // boundary, copy_out, message_wait, copy_in, unpack, bulk

typedef enum { VERIFICATION_SKIPPED, VERIFICATION_PASSED, VERIFICATION_FAILED } Verification;

const char *verification_name(Verification verification); // skipped, passed, failed

// The same on every rank.
typedef struct {
    int ranks;
    int64_t step;
    double seconds_per_step, gcells_per_s, effective_bandwidth_gbs, copy_bandwidth_gbs;
    int64_t message_bytes;
    uint64_t checksum;
    Verification verification;
    double compute_seconds, exchange_seconds, serial_seconds, exposed_seconds, hidden;
    double hidden_uncertainty;  // the noise of the passes behind `hidden`, on its scale
    double exposed_uncertainty; // the same for `exposed_seconds`
    double launch_seconds;      // per kernel, for kernels that do next to nothing

    int64_t first_step;      // where the timed loop began: 0, or the restart's step
    char stopped_by[16];     // empty, "time_limit", "SIGUSR1" or "SIGTERM"
    bool emulated;           // link_latency_us or link_bandwidth_gbs was on
    bool one_pass;           // all `fuse` steps in one pass over memory
    int hosts, gpus;         // distinct ones
    int ranks_per_gpu;       // the most; 0 on the CPU
    bool mps, shares_cores;  // on any rank
    int64_t direct_messages; // per exchange, over all ranks: by ipc or nccl,
    int64_t mpi_messages;    // and through MPI
    double trial_mpi_seconds, trial_staged_seconds; // per step, for `transport = auto`
    int64_t memory_bytes;                           // the most backend memory on one rank
    double closed_form_error, closed_form_tolerance;
} Summary;

typedef struct {
    char code[32];
    char text[1024];
    int rank_count;
    int *ranks;
    char (*hosts)[HOST_BYTES]; // of each of those ranks
} Finding;

typedef struct {
    bool passed;
    bool counted; // false: it ran, but could not have failed
    char text[256];
} Check;

// One rank's place in the job.
typedef struct {
    char host[HOST_BYTES];
    char cpus[128]; // the affinity mask, as "0-3,8"
    int cores, threads;
    int local_rank, local_ranks; // on its host
    bool shares_cores;           // more threads than cores
    Gpu gpu;                     // zeros on the CPU backend
    int gpu_ranks;               // ranks with this GPU's UUID
} Seat;

typedef struct {
    int source, destination;
    int direction; // from the source
    int64_t bytes;
    double seconds;
    char path[8]; // mpi, staged, ipc or nccl
} Link;

typedef struct {
    int rank, step;
    Phase phase;
    char lane[12];     // bulk, boundary, copy_out, copy_in or mpi
    double begin, end; // seconds on rank 0's clock, from the start of the traced steps
    double alone;      // a kernel's time with the device to itself; the rest, it was held up
} Span;

// One phase's seconds per step, over the ranks that have it. NAN and -1 if none has.
typedef struct {
    double min, mean, max;
    int slowest_rank;
} PhaseSpread;

// A repeated measurement: its median, and how far the repeats stray from it.
typedef struct {
    double value, noise;
} Estimate;

// When things happen in an exchange, in seconds from its first kernel. NAN for what it lacks.
typedef struct {
    double packed, arrived; // the last message
    double bulk_begin, bulk_end;
    double operations; // kernels and copies
} Milestones;

// What the analysis passes leave for analysis_conclude().
typedef struct {
    Estimate compute, exchange, step; // on the slowest rank
    double best_compute_seconds;      // the rest is this rank's own
    Milestones together, alone;       // in the real step; with the bulk and the exchange run apart
} PassNotes;

typedef struct {
    Summary summary;
    PhaseSpread phases[PHASES]; // the same on every rank
    int finding_count;          // findings and checks are the same on every rank
    Finding *findings;
    int check_count;
    Check checks[MAX_CHECKS];

    // The rest is this rank's own. Sample counts are the same on every rank.
    Seat seat;
    Box box;
    int step_samples;
    int64_t steps_per_sample;
    double step_seconds[MAX_SAMPLES];
    double compute_seconds, copy_bandwidth_gbs; // uncoupled from its neighbours
    int phase_samples;
    double *phase_seconds[PHASES]; // per step; NULL without analysis
    int link_count;
    Link links[DIRECTIONS]; // those that end here
    int span_count;
    Span *spans;
    PassNotes notes;
} Results;

Results *results_create(void); // nothing measured yet
void results_free(Results *results);
void results_clear_findings(Results *results);

// Appends a finding with room for that many ranks and hosts.
Finding *results_add_finding(Results *results, int rank_count);

// The scalar summary keys in output order. Flags are the integers 0 and 1; VALUE_ABSENT is null.
typedef struct {
    const char *key;
    ValueKind kind;
    bool flag;
    int64_t integer;
    double real;
    char text[24];
} SummaryEntry;

enum { MAX_SUMMARY_ENTRIES = 48 };
int summary_entries(const Summary *summary, SummaryEntry entries[MAX_SUMMARY_ENTRIES]);
