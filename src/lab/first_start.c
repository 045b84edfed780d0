// How does one make a small kernel A end before a large kernel B?
#include "lab/experiments.h"

enum { ONE_A_FIRST, ONE_B_FIRST, TWO_A_FIRST, TWO_B_FIRST, HIGH_A_FIRST, HIGH_B_FIRST, CASES };
enum { IDLE, QUEUED, STATES };

static const StartCase cases[CASES] = {
    [ONE_A_FIRST] = {.a_first = true},
    [ONE_B_FIRST] = {.a_first = false},
    [TWO_A_FIRST] = {.two_streams = true, .a_first = true},
    [TWO_B_FIRST] = {.two_streams = true},
    [HIGH_A_FIRST] = {.two_streams = true, .a_has_priority = true, .a_first = true},
    [HIGH_B_FIRST] = {.two_streams = true, .a_has_priority = true},
};

static void tabulate(const StartTimes times[CASES], const char *name, const char *title,
                     LabResult *result) {
    static const Column columns[] = {
        {"streams", AS_TEXT}, {"order", AS_TEXT}, {"a_priority", AS_TEXT}, {"a_begin_ms", 3},
        {"a_end_ms", 3},      {"b_begin_ms", 3},  {"b_end_ms", 3},         {0}};
    Table *table = lab_add_table(result, name, title, columns);
    for (int i = 0; i < CASES; i++)
        table_add_row(table, cases[i].two_streams ? "two" : "one",
                      cases[i].a_first ? "A then B" : "B then A",
                      cases[i].a_has_priority ? "high" : "default", IN_MS * times[i].a_begin,
                      IN_MS * times[i].a_end, IN_MS * times[i].b_begin, IN_MS * times[i].b_end);
}

static bool ends_early(StartTimes times) {
    return times.a_end < times.b_end / 2;
}

static const char *verdict(const StartTimes times[CASES]) {
    const bool by_order = ends_early(times[TWO_A_FIRST]);
    if (by_order && ends_early(times[TWO_B_FIRST]))
        return "in either order";
    if (ends_early(times[HIGH_A_FIRST]) && ends_early(times[HIGH_B_FIRST]))
        return by_order ? "if it is submitted first or has priority" : "only if it has priority";
    return by_order ? "only if it is submitted first" : "reliably neither by order nor by priority";
}

static void conclude(StartTimes measured[STATES][CASES], LabResult *result) {
    static const char *const openings[STATES] = {
        [IDLE] = "On an idle GPU, A in a stream of its own ends early",
        [QUEUED] = "; when both wait for an earlier kernel, it does so"};
    for (int state = 0; state < STATES; state++) {
        const StartTimes *times = measured[state];
        prose_add(&result->conclusion,
                  "%s %s (at %.2f ms when first, %.2f when second, %.2f when second with priority)",
                  openings[state], verdict(times), IN_MS * times[TWO_A_FIRST].a_end,
                  IN_MS * times[TWO_B_FIRST].a_end, IN_MS * times[HIGH_B_FIRST].a_end);
    }
    prose_add(&result->conclusion, ".");
}

void first_start_run(LabResult *result) {
    StartTimes measured[STATES][CASES];
    for (int state = 0; state < STATES; state++)
        for (int i = 0; i < CASES; i++) {
            StartCase which = cases[i];
            which.queued = state == QUEUED;
            measured[state][i] = result->gpu->first_start(which);
        }
    result->setup = text_format(
        "A is %d blocks of %d us; B fills the GPU %d times with blocks of %d us. Stream "
        "priorities here run from %d (lowest, the default) to %d (highest).",
        START_A_BLOCKS, START_A_MICROSECONDS, START_B_WAVES, START_B_MICROSECONDS,
        result->gpu->lowest_priority, result->gpu->highest_priority);
    tabulate(measured[IDLE], "idle", "Submitted to an idle GPU", result);
    tabulate(measured[QUEUED], "queued", "Both waiting for an earlier kernel", result);
    conclude(measured, result);
}
