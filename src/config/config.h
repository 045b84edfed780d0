// The settings of a run. One table of keys drives parsing, ranges, --help, JSON and HDF5.
#pragma once

#include "halo/needs.h"
#include "halo/settings.h"
#include "physics/stepping.h"
#include "util/text.h"
#include "util/value.h"

enum { PATH_BYTES = 4096, CONFIG_MAX_BYTES = 1 << 20, CONFIG_MAX_LINE_BYTES = 4096 };
enum { MAX_STEPS = 1000000000, MAX_RANKS = 10000000, MAX_DEPTH = 16, MAX_VARIABLES = 64 };

typedef enum { RESTART_NONE, RESTART_AUTO, RESTART_FILE } Restart;

typedef enum {
    KEY_GRID,
    KEY_GRID_PER_RANK,
    KEY_PROCESS_GRID,
    KEY_PLACEMENT,
    KEY_EQUATION,
    KEY_STENCIL,
    KEY_PRECISION,
    KEY_VARIABLES,
    KEY_BOUNDARY,
    KEY_ALPHA,
    KEY_COURANT,
    KEY_SPEED,
    KEY_SHIFT,
    KEY_TOLERANCE,
    KEY_SOLVER,
    KEY_PRECONDITIONER,
    KEY_REDUCE_EVERY,
    KEY_INITIAL,
    KEY_SEED,
    KEY_STEPS,
    KEY_WARMUP,
    KEY_BACKEND,
    KEY_TRANSPORT,
    KEY_CUDA_AWARE,
    KEY_EXCHANGE,
    KEY_SCHEDULE,
    KEY_SHELL,
    KEY_PRIORITY,
    KEY_LAUNCH_FIRST,
    KEY_RESERVE_SMS,
    KEY_LOOPBACK,
    KEY_LINK_LATENCY_US,
    KEY_LINK_BANDWIDTH_GBS,
    KEY_IPC_RANKS,
    KEY_PEER_TIMEOUT,
    KEY_GRAPH,
    KEY_FUSE,
    KEY_HALO_DEPTH,
    KEY_WORK,
    KEY_ANALYZE,
    KEY_VERIFY,
    KEY_OUTPUT,
    KEY_OVERWRITE,
    KEY_WRITE_FIELDS,
    KEY_READ_BACK,
    KEY_SNAPSHOT_EVERY,
    KEY_RESTART,
    KEY_TIME_LIMIT,
    KEY_COUNT
} Key;

// Where a value came from: a line of the file (from 1), or one of these.
enum { ORIGIN_DEFAULT = 0, ORIGIN_COMMAND_LINE = -1 };

// FILE:/DATASET. Empty where the key names something built in.
typedef struct {
    char file[PATH_BYTES], name[PATH_BYTES];
} Dataset;

// Holds no pointers, so rank 0 can read it once and broadcast the bytes. Set-up fills in
// each `auto` of a copy, which a run reports and stores. Its `origin` still tells what the user
// set.
typedef struct {
    int64_t grid[AXES];          // zeros: to be derived from `grid_per_rank`
    int64_t grid_per_rank[AXES]; // zeros: unset
    int64_t process_grid[AXES];  // 0: choose
    Placement placement;
    EquationKind equation;
    Stencil stencil;
    Precision precision;
    int variables;
    Boundary boundary[AXES];
    double alpha, courant, shift, tolerance;
    Speed speed;
    Method solver;
    Preconditioner preconditioner;
    int64_t reduce_every;
    Initial initial;
    Dataset initial_source, speed_source;
    int64_t seed;
    int64_t steps, warmup;

    Backend backend;
    TransportKind transport;
    Choice cuda_aware;
    Routing exchange;
    Schedule schedule;
    Choice shell; // stays `auto`; the summary has `one_piece`
    Priority priority;
    LaunchFirst launch_first;
    int reserve_sms;
    bool loopback;
    double link_latency_us, link_bandwidth_gbs;
    int ipc_ranks;       // ipc joins only ranks with equal rank / ipc_ranks; 0: the whole host
    double peer_timeout; // seconds without progress until the job ends; 0: never
    Choice graph;
    int fuse;
    int halo_depth; // 0: fuse x radius
    int work;

    bool analyze, verify;
    char output[PATH_BYTES]; // empty: none
    bool overwrite, write_fields, read_back;
    int64_t snapshot_every;
    Restart restart;
    char restart_file[PATH_BYTES];
    double time_limit; // seconds; 0: none

    char file[PATH_BYTES]; // empty: none
    int origin[KEY_COUNT];
} Config;

typedef enum {
    ACTION_RUN,
    ACTION_HELP,
    ACTION_VERSION,
    ACTION_CHECK,
    ACTION_TUNE,
    ACTION_LINKS
} Action;

typedef struct {
    Action action;
    bool json, quiet;
    int check_ranks; // 0: as many as were started
    Config config;
} Command;

// Reads flags, the file and the overrides, and refuses what is wrong on any machine.
bool command_parse(int argc, char **argv, Command *command, Error *error);
void command_print_help(FILE *out);

Config config_defaults(void);

// The first key that is set to something which a step in one piece does not have, or KEY_COUNT.
Key config_needing_shell(const Config *config);

// Sets one key as `key=value` on the command line would.
bool config_set(Config *config, const char *key, const char *value, Error *error);

// Reads a config file, or the bytes of one that messages will call config->file.
bool config_read_file(Config *config, const char *path, Error *error);
bool config_read_bytes(Config *config, const char *bytes, size_t size, Error *error);

// Refuses keys that contradict each other.
bool config_validate(const Config *config, Error *error);

// Refuses what needs a GPU, if `backend` is cpu. `why_cpu` is NULL if the user asked for that.
bool config_check_cpu(const Config *config, const char *why_cpu, Error *error);

// Sets schedule = resident, and the default of each key that does not go with it. Returns those
// changes as key=value words, or nothing if the same problem cannot run that way.
Phrase config_make_resident(Config *config);

// False for a key of another equation.
bool config_uses(const Config *config, Key key);
Key config_parameter_key(const Config *config); // the equation's: `alpha`, `courant` or `shift`

// Whether the step has global reductions.
bool config_reduces(const Config *config);

// The largest `fuse` that the equation and the walls allow.
int config_most_fuse(const Config *config);

// The fields that an output holds: the variables, and after them the state that a restart needs.
// A solver that keeps an earlier u stores one more.
int config_stored_fields(const Config *config);
Phrase config_stored_path(const Config *config, int field);
#define FIELD_PATH "/fields/u%d"
#define STATE_PATH "/state"

// Of all those fields on the whole grid.
int64_t config_field_bytes(const Config *config);

// Refuses a grid of more than MAX_VALUES.
bool config_check_size(const Config *config, const int64_t grid[AXES], Error *error);

// Bad input, as "FILE:LINE: KEY: ...". The text should name the fix. Always false.
bool config_refuse(const Config *config, Key key, Error *error, const char *format, ...)
    PRINTF_LIKE(4, 5);

static inline bool config_is_set(const Config *config, Key key) {
    return config->origin[key] != ORIGIN_DEFAULT;
}

static inline int config_halo_depth(const Config *config) {
    return config->halo_depth ? config->halo_depth : config->fuse * stencil_radius(config->stencil);
}

// Whether a solve leaves a constant free to be added to its solution.
bool config_is_singular(const Config *config);

static inline double config_global_values(const Config *config) {
    return (double)box_cells(box_of_size(config->grid)) * config->variables;
}

// "For ever" is 30 years, which a GPU's clock can still count to.
static inline double config_peer_timeout(const Config *config) {
    return config->peer_timeout > 0 ? config->peer_timeout : 1e9;
}

static inline bool config_has_multigrid(const Config *config) {
    return config->preconditioner == PRECONDITIONER_MULTIGRID;
}

static inline const StepTraits *config_traits(const Config *config) {
    return stepping_traits(config->equation, config->solver, config->preconditioner);
}

// Whether only the tolerance ends the run.
static inline bool config_is_unlimited(const Config *config) {
    return config_traits(config)->converges && config->steps == MAX_STEPS;
}

static inline bool config_emulates_link(const Config *config) {
    return config->link_latency_us > 0 || config->link_bandwidth_gbs > 0;
}

static inline Needs config_needs(const Config *config) {
    return (Needs){config->backend, config->transport, config->cuda_aware,
                   config_emulates_link(config), config->reserve_sms};
}

// The key to blame for the problem's size, and for the emulated link.
static inline Key config_grid_key(const Config *config) {
    return config->grid_per_rank[AXIS_X] ? KEY_GRID_PER_RANK : KEY_GRID;
}

static inline Key config_link_key(const Config *config) {
    return config->link_latency_us > 0 ? KEY_LINK_LATENCY_US : KEY_LINK_BANDWIDTH_GBS;
}

const char *config_key_name(Key key);

// Its `text` is filled in for numbers too, and reads back as the same value. `grid_per_rank` is
// absent once `grid` is known, since a config cannot hold both.
Value config_value(const Config *config, Key key);

// The word for one value of a key that takes words, such as (KEY_TRANSPORT, TRANSPORT_IPC).
const char *config_word(Key key, int value);

// Prints a config file that reads back as `config`. It leaves out the keys of other equations.
void config_print(const Config *config, FILE *out);

// A path by value, with room for a suffix.
typedef struct {
    char text[PATH_BYTES + 64];
} Path;

// STEM and then `suffix`. STEM is `output` less .h5, or else all of it and .files, so that no two
// outputs have the same.
Path output_stem(const char *output, const char *suffix);
