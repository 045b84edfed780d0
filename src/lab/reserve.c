// Do reserved multiprocessors beat stream priority?
#include "lab/experiments.h"

enum { MEMORY_BOUND, COMPUTE_BOUND, BOUNDS };
enum { SHORT_BLOCKS, LONG_BLOCKS, LENGTHS };
enum { CASES = BOUNDS * LENGTHS * REMEDIES };
enum { SHORT_WAVES = 128, LONG_WAVES = 2, RESERVED_ONE_IN = 11, LARGEST_ARRAY = 1 << 30 };

typedef struct {
    Reservation reservation;
    ReserveCase cases[CASES];
    PriorityTimes times[CASES];
} Measured;

static int case_of(int bound, int length, Remedy remedy) {
    return (bound * LENGTHS + length) * REMEDIES + (int)remedy;
}

static void list_cases(ReserveCase cases[CASES]) {
    for (int bound = 0; bound < BOUNDS; bound++)
        for (int length = 0; length < LENGTHS; length++)
            for (Remedy remedy = 0; remedy < REMEDIES; remedy++)
                cases[case_of(bound, length, remedy)] =
                    (ReserveCase){bound == COMPUTE_BOUND,
                                  length == LONG_BLOCKS ? LONG_WAVES : SHORT_WAVES, remedy};
}

static void tabulate(const Measured *measured, LabResult *result) {
    static const char *const remedies[REMEDIES] = {"none", "priority", "reserve"};
    const Reservation *reservation = &measured->reservation;
    Table *table = lab_add_table(result, "remedies", "The pack, submitted after the bulk kernel",
                                 (Column[]){{"bound_by", AS_TEXT},
                                            {"blocks", AS_TEXT},
                                            {"remedy", AS_TEXT},
                                            {"pack_end_ms", 3},
                                            {"bulk_end_ms", 3},
                                            {"percent_of_bulk", 1},
                                            {0}});
    for (int i = 0; i < CASES; i++) {
        const ReserveCase which = measured->cases[i];
        const PriorityTimes times = measured->times[i];
        if (reservation->granted || which.remedy != REMEDY_RESERVE)
            table_add_row(table, which.compute_bound ? "compute" : "memory",
                          which.waves == LONG_WAVES ? "long" : "short", remedies[which.remedy],
                          IN_MS * times.pack_end, IN_MS * times.bulk_end, percent_of_bulk(times));
    }
    if (!reservation->granted)
        return;
    table = lab_add_table(result, "sms", "The multiprocessors on which each stream's blocks ran",
                          (Column[]){{"launch", AS_TEXT}, {"bulk_sms", 0}, {"pack_sms", 0}, {0}});
    table_add_row(table, "streams", (double)reservation->launched.bulk,
                  (double)reservation->launched.pack);
    table_add_row(table, "graph", (double)reservation->replayed.bulk,
                  (double)reservation->replayed.pack);
}

// The bulk kernel's time on the fewer multiprocessors, over its time on all.
static double slowdown(const PriorityTimes *times, int bound) {
    return times[case_of(bound, SHORT_BLOCKS, REMEDY_RESERVE)].bulk_end /
           times[case_of(bound, SHORT_BLOCKS, REMEDY_PRIORITY)].bulk_end;
}

static void conclude(const Measured *measured, Prose *conclusion) {
    const Reservation *reservation = &measured->reservation;
    const PriorityTimes *times = measured->times;
    prose_add(conclusion,
              "With priority, the pack ends after %.1f%% of a memory-bound bulk kernel's time "
              "behind short blocks and %.1f%% behind long ones",
              percent_of_bulk(times[case_of(MEMORY_BOUND, SHORT_BLOCKS, REMEDY_PRIORITY)]),
              percent_of_bulk(times[case_of(MEMORY_BOUND, LONG_BLOCKS, REMEDY_PRIORITY)]));
    if (!reservation->granted) {
        prose_add(conclusion, "; no multiprocessor could be reserved: %s.",
                  reservation->why_not.text);
        return;
    }
    prose_add(conclusion,
              "; with %d reserved multiprocessors instead, after %.1f%% and %.1f%%. A memory-bound "
              "bulk kernel then takes %.2f times as long, and a compute-bound one %.2f times. ",
              reservation->granted,
              percent_of_bulk(times[case_of(MEMORY_BOUND, SHORT_BLOCKS, REMEDY_RESERVE)]),
              percent_of_bulk(times[case_of(MEMORY_BOUND, LONG_BLOCKS, REMEDY_RESERVE)]),
              slowdown(times, MEMORY_BOUND), slowdown(times, COMPUTE_BOUND));
    const bool kept = reservation->replayed.bulk == reservation->launched.bulk &&
                      reservation->replayed.pack == reservation->launched.pack;
    prose_add(conclusion, "A graph %s each kernel on its stream's multiprocessors.",
              kept ? "keeps" : "does not keep");
}

void reserve_run(LabResult *result) {
    Measured measured = {
        .reservation = {.asked = (int)divide_up(result->gpu->multiprocessors, RESERVED_ONE_IN),
                        .array_bytes =
                            (size_t)smaller(LARGEST_ARRAY, (int64_t)result->gpu->free_bytes / 3)}};
    list_cases(measured.cases);
    result->gpu->reserve(&measured.reservation, measured.cases, measured.times, CASES);
    result->setup = text_format(
        "The bulk kernel copies %zu MiB or only multiplies, in %d waves of short blocks or %d of "
        "long ones. The pack is submitted %d us later, and alone takes %d us.",
        measured.reservation.array_bytes >> 20, SHORT_WAVES, LONG_WAVES, RESERVE_DELAY_MICROSECONDS,
        RESERVE_PACK_MICROSECONDS);
    tabulate(&measured, result);
    conclude(&measured, &result->conclusion);
}
