// What a run measured: the one source of the report, the JSON and the HDF5 file.
// A figure that was not measured is NAN. Member names are the names in the outputs.
#pragma once

#include "device/gpu_state.h"
#include "device/machine.h"
#include "halo/trace.h"
#include "util/text.h"
#include "util/value.h"

#include <math.h>

enum { MAX_SAMPLES = 10000, MAX_CHECKS = 8 };

typedef enum { VERIFICATION_SKIPPED, VERIFICATION_PASSED, VERIFICATION_FAILED } Verification;
typedef enum { ANSWER_NO, ANSWER_YES, ANSWER_UNKNOWN } Answer;

// The summary's keys in output order, each with its type. docs/analysis.md defines them.
// clang-format off
#define FOR_EACH_SUMMARY_KEY(KEY) \
    KEY(int, ranks) KEY(int64_t, step) \
    KEY(double, seconds_per_step) KEY(double, gcells_per_s) \
    KEY(double, effective_bandwidth_gbs) KEY(double, copy_bandwidth_gbs) \
    KEY(int64_t, message_bytes) KEY(uint64_t, checksum) KEY(Verification, verification) \
    KEY(double, compute_seconds) KEY(double, exchange_seconds) KEY(double, serial_seconds) \
    KEY(double, exposed_seconds) KEY(double, exposed_uncertainty) \
    KEY(double, hidden) KEY(double, hidden_uncertainty) KEY(double, launch_seconds) \
    KEY(int64_t, first_step) KEY(const char *, stopped_by) KEY(bool, emulated) KEY(bool, one_pass) \
    KEY(int, hosts) KEY(int, gpus) KEY(int, ranks_per_gpu) KEY(Answer, mps) KEY(bool, shares_cores) \
    KEY(int64_t, direct_messages) KEY(int64_t, mpi_messages) \
    KEY(bool, one_piece) KEY(double, trial_shell_seconds) KEY(double, trial_one_piece_seconds) \
    KEY(double, trial_mpi_seconds) KEY(double, trial_staged_seconds) KEY(int64_t, memory_bytes) \
    KEY(double, closed_form_error) KEY(double, closed_form_tolerance) \
    KEY(double, step_p50_seconds) KEY(double, step_p99_seconds) KEY(double, step_max_seconds) \
    KEY(int64_t, network_bytes) KEY(double, network_gbs) \
    KEY(double, output_seconds) KEY(double, output_gbs) KEY(int64_t, mpi_sends) \
    KEY(int, reserved_sms) KEY(int, bytes_per_cell) KEY(double, reduction_seconds) \
    KEY(double, residual) KEY(Answer, converged) KEY(double, joules_per_step) \
    KEY(bool, answer_checked) \
    KEY(int, stencil_radius) KEY(bool, corners) KEY(int, exchanged_arrays) \
    KEY(double, reductions_per_step) KEY(bool, reductions_overlap) KEY(double, rhs_mean) \
    KEY(bool, reductions_on_device)
// clang-format on

// The same on every rank.
#define SUMMARY_MEMBER(type, name) type name;
typedef struct {
    FOR_EACH_SUMMARY_KEY(SUMMARY_MEMBER)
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

typedef struct {
    int source, destination;
    int direction; // from the source
    int64_t bytes;
    double seconds; // one way
    double latency_seconds, bandwidth_gbs;
    char path[8]; // the transport's name
} Link;

// One of multigrid's levels, in one V-cycle. Each figure is the most of any rank.
enum { MAX_LEVELS = 24 };
typedef struct {
    int level;
    int64_t grid[AXES], box[AXES];
    bool whole; // every rank has all of it
    int64_t messages, message_bytes, gathered_bytes;
    double compute_seconds, exchange_seconds; // each alone; a gather counts as an exchange
} LevelFigures;

// A link that the finding `slow_links` counts, with the time that similar links take.
typedef struct {
    int source, destination;
    double seconds, usual_seconds;
} SlowLink;

// A rank's compute time over the usual one, by the rule of the finding `slow_ranks`.
typedef struct {
    int rank;
    double ratio;
} Slowness;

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
    double made_way;   // how long the pack waited for the neighbours' ghosts to be free
} Milestones;

// Seconds per step on the slowest rank: each part alone, and both overlapped.
typedef struct {
    Estimate compute, exchange, step;
    Estimate reducing; // computing and the global reductions, where the step has any
    // In such a step, what runs beside the exchange: the stencil, or a longer pipelined reduction.
    double cover;
    Estimate other_schedule; // the step overlapped, if it runs serially; or else the serial step
} PartTimes;

// The step with no exchange.
static inline Estimate all_but_exchange(Estimate compute, Estimate reducing) {
    return reducing.value > 0 ? reducing : compute;
}

// The most that overlap can save.
static inline double hideable_seconds(double compute, double exchange, double cover) {
    return fmin(cover > 0 ? cover : compute, exchange);
}

// The longest span of the timed loop on one rank, and the signs that this rank was its cause.
typedef struct {
    double seconds;
    int64_t steps, step;    // how many it had, and the last of them
    int64_t spans;          // how many there were in all
    double absent_seconds;  // the longest gap between two polls
    double cut_off_seconds; // the longest wait in which at most half of the ranks answered
} Stall;

// What one rank measured of itself. Holds no pointers, so it can be gathered as bytes.
typedef struct {
    RankInfo info;
    Topology topology; // these two stay unmeasured in the library
    GpuState gpu;
    int host; // numbered from 0
    int64_t cells;
    bool no_interior;                             // its box is no thicker than its shell
    double compute_seconds, best_compute_seconds; // with no neighbour to wait for
    Milestones together, alone; // in the real step; with the bulk and the exchange run apart
    double queued_share;        // of the analysis, during which other work had its cores
    double gpu_taken_share;     // the most that other processes had of its GPU
    double link_doubt_seconds;  // what waiting for a core may have added to a link's time
    double gpu_turn_seconds;    // how long other processes had its GPU at a time
    int failed_links;           // by the transport's own test; their messages go through MPI
    int mpi_sends;              // in an exchange
    Stall stall;
    int link_count;
    Link links[DIRECTIONS]; // those that end here
} RankEvidence;

bool slot_is_known(const RankEvidence *rank);

// The most that the rank's GPU and its slot can do together, as far as each is known.
PcieLink best_pcie_link(const RankEvidence *rank);

typedef struct {
    Summary summary; // the same on every rank, down to output_kept
    PartTimes parts;
    PhaseSpread phases[PHASES];
    int level_count;
    LevelFigures levels[MAX_LEVELS];
    int64_t exchanges;     // in the timed loop
    const char *shortened; // the phases that `time_limit` cut short; may be NULL
    bool unconfirmed;      // there was no time to measure suspects again
    int check_count;
    Check checks[MAX_CHECKS];
    bool accepted;                      // the field is fit to be written
    bool output_kept;                   // the earlier file stayed, and this run wrote none
    int finding_count, slow_link_count; // on rank 0 alone
    Finding *findings;
    SlowLink *slow_links;
    Slowness *slowness; // of every rank

    // The rest is this rank's own. Sample counts are the same on every rank.
    RankEvidence own;
    Box box;
    int setting_count;
    Setting *settings;
    double copy_bandwidth_gbs;
    int step_samples;
    int64_t steps_per_sample, sample_origin; // the first sample may begin before the first step
    double step_seconds[MAX_SAMPLES];
    int phase_samples;
    double *phase_seconds[PHASES]; // per step; NULL without analysis
    int span_count;
    Span *spans; // in seconds on rank 0's clock, from the start of the traced steps
} Results;

// Of the steps from `begin` up to `end`, both counted from the samples' origin: those of this run.
static inline int64_t results_steps_between(const Results *results, int64_t begin, int64_t end) {
    return end - larger(begin, results->summary.first_step - results->sample_origin);
}

Results *results_create(void); // nothing measured yet
void results_free(Results *results);
void results_clear_findings(Results *results);
bool results_have_finding(const Results *results, const char *code);

// Also sets the verdict.
void results_add_check(Results *results, bool passed, bool counted, Phrase text);

// Whether snapshots caused a tenth more exchanges than `fuse` needs.
bool results_fuse_cut_short(const Results *results, int fuse);

// For output. The list ends with NULL. A figure that is NAN or NULL is absent.
extern const char *const SUMMARY_KEYS[];
Value summary_value(const Summary *summary, const char *key);
