// Does it matter whether kernels are submitted stream by stream or interleaved?
#include "lab/experiments.h"

#include <math.h>
#include <stdlib.h>

enum { QUEUES_DEFAULT, QUEUES_ONE, QUEUE_CHOICES };
enum { BY_STREAM, INTERLEAVED, ORDERS };
enum { FEW, MANY, STREAM_COUNTS, EVENT_KINDS = EVENTS_TIMED + 1 };

static const char *const queue_names[QUEUE_CHOICES] = {"default", "one"};
static const char *const order_names[ORDERS] = {"by stream", "interleaved"};
static const char *const event_names[EVENT_KINDS] = {"none", "untimed", "timed"};
static const int stream_counts[STREAM_COUNTS] = {4, 16}; // either side of the default 8 queues

typedef struct {
    const LabGpu *gpu;
    bool one_queue;
    OrderTimes plain[STREAM_COUNTS][ORDERS], with_events[ORDERS][EVENT_KINDS];
} Measured;

static void measure(void *data) {
    Measured *measured = data;
    const char *queues = "CUDA_DEVICE_MAX_CONNECTIONS";
    if ((measured->one_queue ? setenv(queues, "1", 1) : unsetenv(queues)) != 0)
        fatal("cannot set %s", queues);
    for (int order = 0; order < ORDERS; order++) {
        for (int i = 0; i < STREAM_COUNTS; i++)
            measured->plain[i][order] = measured->gpu->launch_order(
                (OrderCase){stream_counts[i], order == INTERLEAVED, EVENTS_NONE});
        for (LoopEvents events = EVENTS_NONE; events <= EVENTS_TIMED; events++)
            measured->with_events[order][events] = measured->gpu->launch_order(
                (OrderCase){stream_counts[FEW], order == INTERLEAVED, events});
    }
}

// How many kernels ran at once, on average.
static double concurrency(OrderTimes times, int streams) {
    return streams * ORDER_KERNELS * ORDER_KERNEL_MICROSECONDS / (IN_US * times.total);
}

static double submit_us(OrderTimes times, int streams) {
    return IN_US * times.submit / (streams * ORDER_KERNELS);
}

static void tabulate_orders(const Measured measured[QUEUE_CHOICES], LabResult *result) {
    static const Column columns[] = {{"queues", AS_TEXT}, {"streams", 0},     {"order", AS_TEXT},
                                     {"total_ms", 2},     {"concurrency", 2}, {0}};
    Table *table = lab_add_table(result, "order", "The order of submission", columns);
    for (int queues = 0; queues < QUEUE_CHOICES; queues++)
        for (int i = 0; i < STREAM_COUNTS; i++)
            for (int order = 0; order < ORDERS; order++) {
                const OrderTimes times = measured[queues].plain[i][order];
                table_add_row(table, queue_names[queues], (double)stream_counts[i],
                              order_names[order], IN_MS * times.total,
                              concurrency(times, stream_counts[i]));
            }
}

static void tabulate_events(const Measured measured[QUEUE_CHOICES], LabResult *result) {
    static const Column columns[] = {{"queues", AS_TEXT},
                                     {"order", AS_TEXT},
                                     {"events", AS_TEXT},
                                     {"total_ms", 2},
                                     {"concurrency", 2},
                                     {"submit_us", 2},
                                     {0}};
    Table *table =
        lab_add_table(result, "events", "An event after every kernel, on 4 streams", columns);
    const int streams = stream_counts[FEW];
    for (int queues = 0; queues < QUEUE_CHOICES; queues++)
        for (int order = 0; order < ORDERS; order++)
            for (int events = 0; events < EVENT_KINDS; events++) {
                const OrderTimes times = measured[queues].with_events[order][events];
                table_add_row(table, queue_names[queues], order_names[order], event_names[events],
                              IN_MS * times.total, concurrency(times, streams),
                              submit_us(times, streams));
            }
}

static double order_ratio(const Measured *measured) {
    return measured->plain[FEW][BY_STREAM].total / measured->plain[FEW][INTERLEAVED].total;
}

static bool order_matters(const Measured *measured) {
    return fmax(order_ratio(measured), 1 / order_ratio(measured)) > 1.2;
}

static double worst_event_ratio(const Measured *measured) {
    double worst = 0;
    for (int order = 0; order < ORDERS; order++) {
        const OrderTimes *times = measured->with_events[order];
        worst = fmax(worst, times[EVENTS_TIMED].total / times[EVENTS_NONE].total);
    }
    return worst;
}

static void conclude(const Measured measured[QUEUE_CHOICES], LabResult *result) {
    const Measured *usual = &measured[QUEUES_DEFAULT], *one = &measured[QUEUES_ONE];
    const char *verdict = order_matters(usual) ? "matters even with the default queues"
                          : order_matters(one) ? "matters only when streams share a hardware queue"
                                               : "makes little difference";
    prose_add(&result->conclusion,
              "The order %s: on %d streams, stream by stream takes %.2f times as long as "
              "interleaved with the default queues and %.2f times with one; ",
              verdict, stream_counts[FEW], order_ratio(usual), order_ratio(one));
    prose_add(&result->conclusion,
              "timed events in the loop multiply the time by up to %.2f with the default queues "
              "and %.2f with one.",
              worst_event_ratio(usual), worst_event_ratio(one));
}

void launch_order_run(LabResult *result) {
    Measured measured[QUEUE_CHOICES] = {
        {.gpu = result->gpu}, [QUEUES_ONE] = {.gpu = result->gpu, .one_queue = true}};
    Error error;
    for (int queues = 0; queues < QUEUE_CHOICES; queues++)
        if (!isolate(measure, &measured[queues], sizeof measured[queues], &error))
            fatal("%s", error.text);
    result->setup = text_format(
        "Each stream gets %d kernels of one block and %d us. One hardware queue, as on Fermi, "
        "is CUDA_DEVICE_MAX_CONNECTIONS=1.",
        ORDER_KERNELS, ORDER_KERNEL_MICROSECONDS);
    tabulate_orders(measured, result);
    tabulate_events(measured, result);
    conclude(measured, result);
}
