// Does a kernel submitted after the bulk kernel have to wait for it?
#include "config/options.h"
#include "lab/experiments.h"

#include <math.h>

enum { HIGH_LOW, LOW_HIGH, HIGH_HIGH, LOW_LOW, DEFAULTS, PAIRS };
enum { COPY_DEFAULT, COPY_HIGH, COPIES };
enum { BLOCK_LENGTHS = 5, LARGEST_EDGE = 1024, EDGE_STEP = 128 };

static const char *const priority_names[] = {
    [STREAM_DEFAULT] = "default", [STREAM_LOW] = "low", [STREAM_HIGH] = "high"};

static const RaceCase pairs[PAIRS] = {
    [HIGH_LOW] = {.follower_priority = STREAM_HIGH, .bulk_priority = STREAM_LOW},
    [LOW_HIGH] = {.follower_priority = STREAM_LOW, .bulk_priority = STREAM_HIGH},
    [HIGH_HIGH] = {.follower_priority = STREAM_HIGH, .bulk_priority = STREAM_HIGH},
    [LOW_LOW] = {.follower_priority = STREAM_LOW, .bulk_priority = STREAM_LOW},
    [DEFAULTS] = {.follower_priority = STREAM_DEFAULT, .bulk_priority = STREAM_DEFAULT},
};

static const RaceCase copies[COPIES] = {
    [COPY_DEFAULT] = {.follower = FOLLOWER_COPY, .bulk_priority = STREAM_LOW},
    [COPY_HIGH] = {.follower = FOLLOWER_COPY,
                   .follower_priority = STREAM_HIGH,
                   .bulk_priority = STREAM_LOW},
};

typedef struct {
    int edge; // of the cube
    RaceTimes pack_alone, pair[PAIRS], blocks[BLOCK_LENGTHS], copy[COPIES];
} Measured;

// The largest cube whose two time levels leave a third of the free memory.
static int edge_that_fits(size_t free_bytes) {
    int edge = LARGEST_EDGE;
    while (edge > 0 && 3 * sizeof(double) * (size_t)edge * edge * edge > free_bytes)
        edge -= EDGE_STEP;
    return edge;
}

// Up to blocks that march through the whole cube.
static int planes_per_block(int edge, int length) {
    static const int fractions[BLOCK_LENGTHS] = {128, 32, 8, 2, 1};
    return edge / fractions[length];
}

// What haloapp would do with `grid=EDGE loopback=on`.
static HaloPlan *plan_for_cube(int edge) {
    Config config = config_defaults();
    config.grid[AXIS_X] = config.grid[AXIS_Y] = config.grid[AXIS_Z] = edge;
    config.loopback = true;
    Choices choices = config_choices(&config);
    Decomposition split;
    Error error;
    if (!config_split(&config, 1, NULL, &choices, &split, &error))
        fatal("%s", error.text);
    HaloPlan *plan = config_plan(&config, &split, 0);
    decomposition_free(&split);
    return plan;
}

static void measure(void *data) {
    Measured *measured = data;
    HaloPlan *plan = plan_for_cube(measured->edge);
    Race *race = lab_race_create(plan);
    measured->pack_alone = lab_race_run(race, (RaceCase){.alone = true});
    for (int i = 0; i < PAIRS; i++)
        measured->pair[i] = lab_race_run(race, pairs[i]);
    for (int i = 0; i < BLOCK_LENGTHS; i++) {
        RaceCase which = pairs[HIGH_LOW];
        which.planes_per_block = planes_per_block(measured->edge, i);
        measured->blocks[i] = lab_race_run(race, which);
    }
    for (int i = 0; i < COPIES; i++)
        measured->copy[i] = lab_race_run(race, copies[i]);
    lab_race_free(race);
    plan_free(plan);
}

static double percent_of_bulk(RaceTimes times) {
    return 100 * times.follower_end / times.bulk_end;
}

static bool waited(RaceTimes times) {
    return percent_of_bulk(times) > 50;
}

// clang-format off
#define TIME_COLUMNS(follower) \
    {follower "_end_ms", 3}, {"bulk_end_ms", 3}, {"total_ms", 3}, {"percent_of_bulk", 1}
#define TIME_CELLS(times) \
    IN_MS * (times).follower_end, IN_MS * (times).bulk_end, \
    IN_MS * fmax((times).follower_end, (times).bulk_end), percent_of_bulk(times)
// clang-format on

static void tabulate(const Measured *measured, LabResult *result) {
    Table *table = lab_add_table(
        result, "streams", "The pack, submitted after the bulk kernel",
        (Column[]){{"pack_stream", AS_TEXT}, {"bulk_stream", AS_TEXT}, TIME_COLUMNS("pack"), {0}});
    for (int i = 0; i < PAIRS; i++)
        table_add_row(table, priority_names[pairs[i].follower_priority],
                      priority_names[pairs[i].bulk_priority], TIME_CELLS(measured->pair[i]));

    table = lab_add_table(result, "blocks", "High priority, behind ever longer bulk blocks",
                          (Column[]){{"planes_per_block", 0}, TIME_COLUMNS("pack"), {0}});
    for (int i = 0; i < BLOCK_LENGTHS; i++)
        table_add_row(table, (double)planes_per_block(measured->edge, i),
                      TIME_CELLS(measured->blocks[i]));

    table = lab_add_table(result, "copies",
                          "A device-to-device cudaMemcpyAsync of one face, in place of the pack",
                          (Column[]){{"copy_stream", AS_TEXT}, TIME_COLUMNS("copy"), {0}});
    for (int i = 0; i < COPIES; i++)
        table_add_row(table, priority_names[copies[i].follower_priority],
                      TIME_CELLS(measured->copy[i]));
}

static const char *verdict(RaceTimes with_priority, RaceTimes without) {
    if (!waited(without))
        return "does not wait for the bulk kernel even without priority";
    return waited(with_priority) ? "waits for the bulk kernel even with priority"
                                 : "overtakes the bulk kernel only with priority";
}

static void conclude(const Measured *measured, LabResult *result) {
    const RaceTimes high = measured->pair[HIGH_LOW], plain = measured->pair[DEFAULTS];
    int worst = 0;
    for (int i = 1; i < BLOCK_LENGTHS; i++)
        if (measured->blocks[i].follower_end > measured->blocks[worst].follower_end)
            worst = i;
    prose_add(&result->conclusion,
              "The pack %s: it ends after %.1f%% of the bulk's time with priority, %.1f%% "
              "without, and %.1f%% with priority behind blocks of %d planes; ",
              verdict(high, plain), percent_of_bulk(high), percent_of_bulk(plain),
              percent_of_bulk(measured->blocks[worst]), planes_per_block(measured->edge, worst));
    const RaceTimes *copy = measured->copy;
    prose_add(&result->conclusion, "a device-to-device copy %s (%.1f%% with, %.1f%% without).",
              verdict(copy[COPY_HIGH], copy[COPY_DEFAULT]), percent_of_bulk(copy[COPY_HIGH]),
              percent_of_bulk(copy[COPY_DEFAULT]));
}

bool priority_run(const LabGpu *gpu, LabResult *result, Error *error) {
    Measured measured = {.edge = edge_that_fits(gpu->free_bytes)};
    if (measured.edge == 0)
        return error_set(error, STATUS_FAILURE, "only %zu MiB of GPU memory is free",
                         gpu->free_bytes >> 20);
    if (!isolate(measure, &measured, sizeof measured, error))
        return false;
    result->setup = text_format(
        "haloapp's own kernels: star7 in double precision on %d^3 cells. Alone, the update "
        "and pack of six faces takes %.3f ms.",
        measured.edge, IN_MS * measured.pack_alone.follower_end);
    tabulate(&measured, result);
    conclude(&measured, result);
    return true;
}
