#include "config/keys.h"

#define WORDS(...) .words = ((const char *const[]){__VA_ARGS__, NULL})
#define KEY(member, kind, value, meaning, ...)                                                     \
    {                                                                                              \
        .name = #member, .form = (kind), .offset = offsetof(Config, member),                       \
        .default_text = (value), .help = (meaning), __VA_ARGS__                                    \
    }

_Static_assert(sizeof(Stencil) == sizeof(int), "enums are read and written as int");

const KeySpec CONFIG_KEYS[KEY_COUNT] = {
    [KEY_GRID] = KEY(grid, FORM_COUNTS, "256", "global cells (strong scaling)", .low = 1,
                     .high = MAX_AXIS_CELLS),
    [KEY_GRID_PER_RANK] =
        KEY(grid_per_rank, FORM_COUNTS, NULL, "cells per rank (weak scaling), in place of grid",
            .low = 1, .high = MAX_AXIS_CELLS),
    [KEY_PROCESS_GRID] = KEY(process_grid, FORM_COUNTS, "auto", "ranks per axis; 0 chooses one",
                             .high = MAX_RANKS, .zero = "auto"),
    [KEY_PLACEMENT] =
        KEY(placement, FORM_WORD, "block", "neighbours together on a host, or a seeded shuffle",
            WORDS("block", "shuffle")),
    [KEY_EQUATION] =
        KEY(equation, FORM_WORD, "diffusion", "what the steps solve", .words = EQUATION_NAMES),
    [KEY_STENCIL] = KEY(stencil, FORM_WORD, "star7", "the Laplacian's shape and points",
                        .words = STENCIL_NAMES),
    [KEY_PRECISION] =
        KEY(precision, FORM_WORD, "double", "8 or 4 bytes a value", WORDS("double", "single")),
    [KEY_VARIABLES] = KEY(variables, FORM_INT, "1", "independent fields that share each message",
                          .low = 1, .high = MAX_VARIABLES),
    [KEY_BOUNDARY] = KEY(boundary, FORM_WORDS, "periodic", "what lies beyond the grid's ends",
                         WORDS("periodic", "dirichlet", "neumann")),
    [KEY_ALPHA] =
        KEY(alpha, FORM_REAL, "0.1", "the diffusion number", .above_low = true, .high = INT64_MAX),
    [KEY_COURANT] = KEY(courant, FORM_REAL, "0.4", "wave: the Courant number of the fastest cell",
                        .above_low = true, .high = INT64_MAX),
    [KEY_SPEED] = KEY(speed, FORM_PATH, "uniform", "wave: each cell's speed, in any unit",
                      WORDS("uniform", "layers"), .other = "FILE:/DATASET"),
    [KEY_SHIFT] = KEY(shift, FORM_REAL, "0.001", "poisson: solves shift x u - L(u) = initial",
                      .high = 1000000),
    [KEY_TOLERANCE] = KEY(tolerance, FORM_REAL, "1e-10",
                          "poisson: the relative residual to reach; in single precision, 1e-5",
                          .above_low = true, .high = 1),
    [KEY_SOLVER] =
        KEY(solver, FORM_WORD, "cg", "poisson: two reductions a step, or one behind the stencil",
            WORDS("cg", "pipelined")),
    [KEY_PRECONDITIONER] =
        KEY(preconditioner, FORM_WORD, "none",
            "poisson: multigrid runs one V-cycle in each iteration", WORDS("none", "multigrid")),
    [KEY_REDUCE_EVERY] = KEY(reduce_every, FORM_COUNT, "0",
                             "steps between global maxima, which the next step waits for",
                             .high = MAX_STEPS, .zero = "off"),
    [KEY_INITIAL] = KEY(initial, FORM_PATH, "modes",
                        "the field at step 0; a dataset is [nz, ny, nx].\nFor poisson it is the "
                        "right-hand side, by default random",
                        WORDS("modes", "gaussian", "random"), .other = "FILE:/DATASET"),
    [KEY_SEED] =
        KEY(seed, FORM_COUNT, "1", "for initial=random and placement=shuffle", .high = INT64_MAX),
    [KEY_STEPS] = KEY(steps, FORM_COUNT, "100",
                      "the step to reach; 0 writes the initial field.\nFor poisson there is no "
                      "limit unless one is given",
                      .high = MAX_STEPS),
    [KEY_WARMUP] = KEY(warmup, FORM_COUNT, "5", "extra untimed steps", .high = MAX_STEPS),
    [KEY_BACKEND] = KEY(backend, FORM_WORD, "auto", "auto is cuda where every rank has a GPU",
                        WORDS("auto", "cuda", "cpu")),
    [KEY_TRANSPORT] = KEY(transport, FORM_WORD, "auto",
                          "how halos travel; auto tries mpi and staged", .words = TRANSPORT_NAMES),
    [KEY_CUDA_AWARE] = KEY(cuda_aware, FORM_WORD, "auto", "overrides what MPI says of itself",
                           WORDS("auto", "on", "off")),
    [KEY_EXCHANGE] =
        KEY(exchange, FORM_WORD, "direct", "axes sends edges and corners with the faces, in rounds",
            WORDS("direct", "axes")),
    [KEY_SCHEDULE] =
        KEY(schedule, FORM_WORD, "overlap",
            "the exchange runs beside the bulk kernel, before it, or inside one long kernel",
            WORDS("overlap", "serial", "resident")),
    [KEY_SHELL] =
        KEY(shell, FORM_WORD, "auto",
            "off updates each box in one piece and then exchanges; auto tries both on a GPU",
            WORDS("auto", "on", "off")),
    [KEY_PRIORITY] =
        KEY(priority, FORM_WORD, "high", "the boundary stream's, against the bulk stream's",
            WORDS("high", "equal", "inverted")),
    [KEY_LAUNCH_FIRST] = KEY(launch_first, FORM_WORD, "boundary", "which kernel is submitted first",
                             WORDS("boundary", "bulk")),
    [KEY_RESERVE_SMS] =
        KEY(reserve_sms, FORM_INT, "0", "multiprocessors that the bulk kernel may not use",
            .high = MAX_RESERVED_SMS),
    [KEY_LOOPBACK] =
        KEY(loopback, FORM_SWITCH, "off", "a rank that is its own neighbour still sends messages",
            WORDS("off", "on")),
    [KEY_LINK_LATENCY_US] =
        KEY(link_latency_us, FORM_REAL, "0", "emulated network latency, in microseconds",
            .high = 10000000, .zero = "off"),
    [KEY_LINK_BANDWIDTH_GBS] =
        KEY(link_bandwidth_gbs, FORM_REAL, "0", "emulated network bandwidth, 1e9 bytes/s per rank",
            .high = 1000000, .zero = "off"),
    [KEY_IPC_RANKS] =
        KEY(ipc_ranks, FORM_INT, "0", "ipc only within groups of this many ranks; 0: the host",
            .high = MAX_RANKS),
    [KEY_PEER_TIMEOUT] =
        KEY(peer_timeout, FORM_DURATION, "120",
            "seconds without progress until the silent rank is named, and the job\n"
            "ends with status 1; 0 waits for ever",
            .high = 1000000),
    [KEY_GRAPH] =
        KEY(graph, FORM_WORD, "auto", "replay steps as a CUDA graph", WORDS("auto", "on", "off")),
    [KEY_FUSE] = KEY(fuse, FORM_INT, "1", "steps per exchange", .low = 1, .high = MAX_FUSE),
    [KEY_HALO_DEPTH] = KEY(halo_depth, FORM_INT, "auto", "ghost layers; auto is fuse x radius",
                           .low = 1, .high = MAX_DEPTH, .zero = "auto"),
    [KEY_WORK] = KEY(work, FORM_INT, "1", "runs of the bulk kernel a step, to mimic a heavier code",
                     .low = 1, .high = 1000),
    [KEY_ANALYZE] =
        KEY(analyze, FORM_SWITCH, "on", "the extra passes behind the overlap figures and the trace",
            WORDS("off", "on")),
    [KEY_VERIFY] =
        KEY(verify, FORM_SWITCH, "on", "check the halos and the answer", WORDS("off", "on")),
    [KEY_OUTPUT] = KEY(output, FORM_PATH, "haloapp.h5", "the HDF5 file; less .h5, STEM",
                       WORDS("none"), .other = "FILE"),
    [KEY_OVERWRITE] = KEY(overwrite, FORM_SWITCH, "off",
                          "on replaces any haloapp output; off keeps what the new file does not\n"
                          "supersede, as NAME.kept1 and so on",
                          WORDS("off", "on")),
    [KEY_WRITE_FIELDS] =
        KEY(write_fields, FORM_SWITCH, "on", "off writes timings only", WORDS("off", "on")),
    [KEY_READ_BACK] =
        KEY(read_back, FORM_SWITCH, "on", "whether a collective write is read back and compared",
            WORDS("off", "on")),
    [KEY_SNAPSHOT_EVERY] =
        KEY(snapshot_every, FORM_COUNT, "0", "steps between files such as STEM.000000100.h5",
            .high = MAX_STEPS, .zero = "off"),
    [KEY_RESTART] = KEY(restart, FORM_PATH, "none", "auto takes the furthest whole file under STEM",
                        WORDS("none", "auto"), .other = "FILE"),
    [KEY_TIME_LIMIT] =
        KEY(time_limit, FORM_DURATION, "0", "stop in time, with a restartable output",
            .high = 1000000000, .zero = "none"),
};

const char *config_key_name(Key key) {
    return CONFIG_KEYS[key].name;
}

const char *config_word(Key key, int value) {
    return CONFIG_KEYS[key].words[value];
}

bool config_refuse_at(const Config *config, int origin, Error *error, const char *format, ...) {
    char text[sizeof error->text];
    FORMAT_INTO(text, sizeof text, format);
    if (origin > 0)
        return error_set(error, STATUS_BAD_INPUT, "%s:%d: %s", text_shown(config->file).text,
                         origin, text);
    return error_set(error, STATUS_BAD_INPUT, "%s%s",
                     origin == ORIGIN_COMMAND_LINE ? "command line: " : "", text);
}

bool config_refuse(const Config *config, Key key, Error *error, const char *format, ...) {
    char text[sizeof error->text];
    FORMAT_INTO(text, sizeof text, format);
    return config_refuse_at(config, config->origin[key], error, "%s: %s", config_key_name(key),
                            text);
}

Key config_find_key(const char *name) {
    Key key = 0;
    while (key < KEY_COUNT && !text_same_name(name, CONFIG_KEYS[key].name))
        key++;
    return key;
}

static void add_words(Prose *range, const KeySpec *spec) {
    for (const char *const *word = spec->words; *word; word++)
        prose_add(range, "%s%s",
                  word == spec->words      ? ""
                  : word[1] || spec->other ? ", "
                                           : " or ",
                  *word);
    if (spec->other)
        prose_add(range, " or %s", spec->other);
}

static void add_numbers(Prose *range, const KeySpec *spec) {
    if (spec->zero)
        prose_add(range, "%s, or ", spec->zero);
    prose_add(range, spec->above_low ? "above %s, up to %s" : "%s to %s",
              text_count(spec->low).text,
              spec->high < INT64_MAX    ? text_count(spec->high).text
              : spec->form == FORM_REAL ? "the stencil's stability limit"
                                        : "2^63 - 1");
    if (spec->form == FORM_DURATION)
        prose_add(range, " seconds, or HH:MM:SS");
}

Prose config_key_range(Key key) {
    const KeySpec *spec = &CONFIG_KEYS[key];
    Prose range = {0};
    if (spec->words)
        add_words(&range, spec);
    else
        add_numbers(&range, spec);
    if (spec->form == FORM_COUNTS || spec->form == FORM_WORDS)
        prose_add(&range, " per axis");
    return range;
}

Key config_parameter_key(const Config *config) {
    const Key key = config_find_key(EQUATIONS[config->equation].parameter);
    if (key == KEY_COUNT)
        fatal("the table of equations names no key for %s", EQUATION_NAMES[config->equation]);
    return key;
}

bool config_uses(const Config *config, Key key) {
    if (key == KEY_ALPHA || key == KEY_COURANT || key == KEY_SHIFT)
        return key == config_parameter_key(config);
    const bool general = key != KEY_SPEED && key != KEY_TOLERANCE && key != KEY_SOLVER &&
                         key != KEY_PRECONDITIONER && key != KEY_REDUCE_EVERY;
    return general || text_find(config_key_name(key), config_traits(config)->keys) >= 0;
}
