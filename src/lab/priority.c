// Does a kernel submitted after the bulk kernel have to wait for it?
#include "config/options.h"
#include "lab/experiments.h"

#include <math.h>

enum { BLOCK_LENGTHS = 5, LARGEST_EDGE = 1024, EDGE_STEP = 128 };
enum { ALONE, HIGH_LOW, LOW_HIGH, HIGH_HIGH, LOW_LOW, DEFAULTS, FIRST_BLOCKS };
enum { COPY_DEFAULT = FIRST_BLOCKS + BLOCK_LENGTHS, COPY_HIGH, CASES };

static const char *const priority_names[] = {
    [STREAM_DEFAULT] = "default", [STREAM_LOW] = "low", [STREAM_HIGH] = "high"};

// The largest cube whose two time levels leave a third of the free memory.
static int edge_that_fits(size_t free_bytes) {
    int edge = LARGEST_EDGE;
    while (edge > 0 && 3 * sizeof(double) * (size_t)edge * edge * edge > free_bytes)
        edge -= EDGE_STEP;
    return edge;
}

static void list_cases(PriorityCase cases[CASES], int edge) {
    static const int blocks_along_z[BLOCK_LENGTHS] = {128, 32, 8, 2, 1};
    cases[ALONE] = (PriorityCase){.alone = true};
    cases[HIGH_LOW] = (PriorityCase){STREAM_HIGH, .bulk_priority = STREAM_LOW};
    cases[LOW_HIGH] = (PriorityCase){STREAM_LOW, .bulk_priority = STREAM_HIGH};
    cases[HIGH_HIGH] = (PriorityCase){STREAM_HIGH, .bulk_priority = STREAM_HIGH};
    cases[LOW_LOW] = (PriorityCase){STREAM_LOW, .bulk_priority = STREAM_LOW};
    cases[DEFAULTS] = (PriorityCase){STREAM_DEFAULT, .bulk_priority = STREAM_DEFAULT};
    for (int i = 0; i < BLOCK_LENGTHS; i++)
        cases[FIRST_BLOCKS + i] =
            (PriorityCase){STREAM_HIGH, STREAM_LOW, .planes_per_block = edge / blocks_along_z[i]};
    cases[COPY_DEFAULT] = (PriorityCase){STREAM_DEFAULT, STREAM_LOW, .copy = true};
    cases[COPY_HIGH] = (PriorityCase){STREAM_HIGH, STREAM_LOW, .copy = true};
}

// What haloapp would do with `grid=EDGE loopback=on`.
static HaloPlan *plan_for_cube(int edge) {
    Config config = config_defaults();
    config.grid[AXIS_X] = config.grid[AXIS_Y] = config.grid[AXIS_Z] = edge;
    config.loopback = true;
    Decomposition split;
    Error error;
    if (!config_split(&config, 1, NULL, &split, &error))
        fatal("%s", error.text);
    HaloPlan *plan = config_plan(&config, &split, 0);
    decomposition_free(&split);
    return plan;
}

static bool waited(PriorityTimes times) {
    return percent_of_bulk(times) > 50;
}

// clang-format off
#define TIME_COLUMNS(name) \
    {name "_end_ms", 3}, {"bulk_end_ms", 3}, {"total_ms", 3}, {"percent_of_bulk", 1}
#define TIME_CELLS(times) \
    IN_MS * (times).pack_end, IN_MS * (times).bulk_end, \
    IN_MS * fmax((times).pack_end, (times).bulk_end), percent_of_bulk(times)
// clang-format on

static void tabulate(const PriorityCase *cases, const PriorityTimes *times, LabResult *result) {
    Table *table = lab_add_table(
        result, "streams", "The pack, submitted after the bulk kernel",
        (Column[]){{"pack_stream", AS_TEXT}, {"bulk_stream", AS_TEXT}, TIME_COLUMNS("pack"), {0}});
    for (int i = HIGH_LOW; i <= DEFAULTS; i++)
        table_add_row(table, priority_names[cases[i].pack_priority],
                      priority_names[cases[i].bulk_priority], TIME_CELLS(times[i]));

    table = lab_add_table(result, "blocks", "High priority, behind ever longer bulk blocks",
                          (Column[]){{"planes_per_block", 0}, TIME_COLUMNS("pack"), {0}});
    for (int i = FIRST_BLOCKS; i < COPY_DEFAULT; i++)
        table_add_row(table, (double)cases[i].planes_per_block, TIME_CELLS(times[i]));

    table = lab_add_table(result, "copies",
                          "A device-to-device cudaMemcpyAsync of one face, in place of the pack",
                          (Column[]){{"copy_stream", AS_TEXT}, TIME_COLUMNS("copy"), {0}});
    for (int i = COPY_DEFAULT; i <= COPY_HIGH; i++)
        table_add_row(table, priority_names[cases[i].pack_priority], TIME_CELLS(times[i]));
}

static const char *verdict(PriorityTimes with_priority, PriorityTimes without) {
    if (!waited(without))
        return "does not wait for the bulk kernel even without priority";
    return waited(with_priority) ? "waits for the bulk kernel even with priority"
                                 : "overtakes the bulk kernel only with priority";
}

static void conclude(const PriorityCase *cases, const PriorityTimes *times, LabResult *result) {
    const PriorityTimes high = times[HIGH_LOW], plain = times[DEFAULTS];
    int worst = FIRST_BLOCKS;
    for (int i = FIRST_BLOCKS; i < COPY_DEFAULT; i++)
        if (times[i].pack_end > times[worst].pack_end)
            worst = i;
    prose_add(&result->conclusion,
              "The pack %s: it ends after %.1f%% of the bulk's time with priority, %.1f%% "
              "without, and %.1f%% with priority behind blocks of %d planes; ",
              verdict(high, plain), percent_of_bulk(high), percent_of_bulk(plain),
              percent_of_bulk(times[worst]), cases[worst].planes_per_block);
    prose_add(&result->conclusion, "a device-to-device copy %s (%.1f%% with, %.1f%% without).",
              verdict(times[COPY_HIGH], times[COPY_DEFAULT]), percent_of_bulk(times[COPY_HIGH]),
              percent_of_bulk(times[COPY_DEFAULT]));
}

void priority_run(LabResult *result) {
    const int edge = edge_that_fits(result->gpu->free_bytes);
    if (edge == 0)
        fatal("only %zu MiB of GPU memory is free", result->gpu->free_bytes >> 20);
    PriorityCase cases[CASES];
    PriorityTimes times[CASES] = {0};
    list_cases(cases, edge);
    HaloPlan *plan = plan_for_cube(edge);
    result->gpu->priority(plan, cases, times, CASES);
    plan_free(plan);
    result->setup = text_format(
        "haloapp's own kernels: star7 in double precision on %d^3 cells. Alone, the update "
        "and pack of six faces takes %.3f ms.",
        edge, IN_MS * times[ALONE].pack_end);
    tabulate(cases, times, result);
    conclude(cases, times, result);
}
