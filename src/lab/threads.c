// Do more host threads launch kernels faster?
#include "lab/experiments.h"

enum { SUBMITTERS = SUBMIT_GRAPH + 1, STREAM_COUNTS = 4 };

static const char *const submitter_names[SUBMITTERS] = {[SUBMIT_THREAD_EACH] = "thread each",
                                                        [SUBMIT_ONE_THREAD] = "one thread",
                                                        [SUBMIT_GRAPH] = "graph"};
static const int stream_counts[STREAM_COUNTS] = {1, 2, 4, THREADS_MAX};

static void tabulate(ThreadTimes measured[][SUBMITTERS], LabResult *result) {
    static const Column columns[] = {{"submitter", AS_TEXT}, {"streams", 0},        {"call_us", 2},
                                     {"per_kernel_us", 2},   {"start_delay_us", 1}, {0}};
    Table *table = lab_add_table(result, "launches", "Who submits the kernels", columns);
    for (int by = 0; by < SUBMITTERS; by++)
        for (int i = 0; i < STREAM_COUNTS; i++) {
            const ThreadTimes times = measured[i][by];
            table_add_row(table, submitter_names[by], (double)stream_counts[i], IN_US * times.call,
                          IN_US * times.per_kernel, IN_US * times.start_delay);
        }
}

static const char *against_one_thread(const ThreadTimes times[SUBMITTERS], Submitter by) {
    const double speed_up = times[SUBMIT_ONE_THREAD].per_kernel / times[by].per_kernel;
    return speed_up > 1.2 ? "faster than" : speed_up < 1 / 1.2 ? "slower than" : "about as fast as";
}

static void conclude(ThreadTimes measured[][SUBMITTERS], LabResult *result) {
    const ThreadTimes *times = measured[STREAM_COUNTS - 1];
    const ThreadTimes each = times[SUBMIT_THREAD_EACH], one = times[SUBMIT_ONE_THREAD],
                      graph = times[SUBMIT_GRAPH];
    prose_add(&result->conclusion,
              "On %d streams, a thread each is %s one thread (%.2f against %.2f us a kernel) and "
              "a graph is %s one thread (%.2f us); ",
              THREADS_MAX, against_one_thread(times, SUBMIT_THREAD_EACH), IN_US * each.per_kernel,
              IN_US * one.per_kernel, against_one_thread(times, SUBMIT_GRAPH),
              IN_US * graph.per_kernel);
    prose_add(&result->conclusion,
              "all streams have started after %.0f us with a thread each, %.0f us with one "
              "thread and %.0f us with a graph.",
              IN_US * each.start_delay, IN_US * one.start_delay, IN_US * graph.start_delay);
}

void threads_run(LabResult *result) {
    ThreadTimes measured[STREAM_COUNTS][SUBMITTERS];
    for (int i = 0; i < STREAM_COUNTS; i++)
        for (Submitter by = SUBMIT_THREAD_EACH; by <= SUBMIT_GRAPH; by++)
            measured[i][by] = result->gpu->threads(by, stream_counts[i]);
    result->setup = text_format(
        "Each stream gets %d empty kernels, from a host thread of its own, from one thread "
        "for all, or from one graph with a branch per stream.",
        THREADS_KERNELS);
    tabulate(measured, result);
    conclude(measured, result);
}
