// How far can the host run ahead of the GPU before a launch blocks?
#include "lab/experiments.h"

enum { ONE_STREAM, TWO_STREAMS, FOUR_STREAMS, MANY_STREAMS, COPIES, MIXED, CHAINED, CASES };

static const char *const filler_names[] = {
    [FILL_KERNELS] = "kernels", [FILL_COPIES] = "copies", [FILL_BOTH] = "both in turn"};

static const DepthCase cases[CASES] = {
    [ONE_STREAM] = {.streams = 1},
    [TWO_STREAMS] = {.streams = 2},
    [FOUR_STREAMS] = {.streams = 4},
    [MANY_STREAMS] = {.streams = 16},
    [COPIES] = {.streams = 1, .filler = FILL_COPIES},
    [MIXED] = {.streams = 1, .filler = FILL_BOTH},
    [CHAINED] = {.streams = DEPTH_MAX_OPERATIONS / DEPTH_CHAIN_LINK, .chained = true},
};

static void tabulate(const Depth depths[CASES], LabResult *result) {
    static const Column columns[] = {{"operations", AS_TEXT},   {"streams", 0},
                                     {"use", AS_TEXT},          {"accepted", 0},
                                     {"then_blocked", AS_TEXT}, {0}};
    Table *table = lab_add_table(result, "depth", "Calls that return at once", columns);
    for (int i = 0; i < CASES; i++) {
        const char *use = cases[i].chained ? "chained" : cases[i].streams > 1 ? "in turn" : "alone";
        table_add_row(table, filler_names[cases[i].filler], (double)cases[i].streams, use,
                      (double)depths[i].accepted, depths[i].blocked ? "yes" : "no");
    }
}

static bool goes_further(Depth depth, Depth one_stream) {
    return depth.accepted > 1.5 * one_stream.accepted;
}

static const char *scope_of_limit(const Depth depths[CASES]) {
    if (!goes_further(depths[FOUR_STREAMS], depths[ONE_STREAM]))
        return "is shared by all streams";
    const Depth many = depths[MANY_STREAMS];
    if (many.blocked &&
        many.accepted < 0.75 * cases[MANY_STREAMS].streams * depths[ONE_STREAM].accepted)
        return "is per stream only while there are few streams";
    return "is per stream";
}

static void conclude(const Depth depths[CASES], LabResult *result) {
    const Depth one = depths[ONE_STREAM], chained = depths[CHAINED];
    if (!one.blocked) {
        prose_add(&result->conclusion,
                  "None of %d launches behind a running kernel blocked the host.", one.accepted);
        return;
    }
    prose_add(&result->conclusion,
              "Launch %d behind a running kernel is the first to block the host; the limit %s "
              "(%d streams accept %d, and %d accept %d); ",
              one.accepted + 1, scope_of_limit(depths), cases[FOUR_STREAMS].streams,
              depths[FOUR_STREAMS].accepted, cases[MANY_STREAMS].streams,
              depths[MANY_STREAMS].accepted);
    // If copies were free, a stream would take as many kernels as before and as many copies again.
    if (!goes_further(depths[MIXED], one))
        prose_add(&result->conclusion, "copies count toward it; ");
    else if (depths[COPIES].blocked)
        prose_add(&result->conclusion, "copies to the GPU have a limit of their own (%d); ",
                  depths[COPIES].accepted);
    else
        prose_add(&result->conclusion, "copies do not count toward it; ");
    if (!chained.blocked)
        prose_add(&result->conclusion,
                  "chaining to new streams escapes it for all %d launches tried.",
                  chained.accepted);
    else
        prose_add(&result->conclusion, "chaining to new streams %s (launch %d blocks).",
                  goes_further(chained, one) ? "only postpones it" : "does not escape it",
                  chained.accepted + 1);
}

void queue_depth_run(LabResult *result) {
    Depth depths[CASES];
    for (int i = 0; i < CASES; i++)
        depths[i] = result->gpu->queue_depth(cases[i]);
    result->setup = text_format(
        "A running kernel holds up every stream while the host submits up to %d empty kernels "
        "or small copies. Chained streams take %d each, and wait for the one before.",
        DEPTH_MAX_OPERATIONS, DEPTH_CHAIN_LINK);
    tabulate(depths, result);
    conclude(depths, result);
}
