// Stands in for kernels/lab, so that halolab's tables, sentences and file are tested without a GPU.
// Every figure is made up. HALOLAB_FAKE picks the GPU: `modern` has priorities and many queues,
// `plain` has neither, `tiny` has little memory, and `broken` fails in the threads experiment.
#include "lab/measure.h"

#include <stdlib.h>
#include <string.h>

static bool gpu_is(const char *kind) {
    const char *chosen = getenv("HALOLAB_FAKE");
    return chosen && strcmp(chosen, kind) == 0;
}

// Like CUDA, reads the variable once in a process.
static int queues(void) {
    static int count;
    if (count == 0) {
        const char *chosen = getenv("CUDA_DEVICE_MAX_CONNECTIONS");
        count = gpu_is("plain") ? 1 : chosen ? (int)strtol(chosen, NULL, 10) : 8;
    }
    return count;
}

static void lab_priority(const HaloPlan *plan, const PriorityCase *cases, PriorityTimes *times,
                         int count) {
    if (plan->copies.pack.count < 6)
        fatal("the pack has only %d pieces", plan->copies.pack.count);
    const double bulk = 5e-3, planes = (double)plan->layout->size[AXIS_Z];
    for (int i = 0; i < count; i++) {
        const PriorityCase which = cases[i];
        const bool overtakes =
            !gpu_is("plain") && !which.copy && which.pack_priority > which.bulk_priority;
        const double wait =
            overtakes ? bulk / 2 * which.planes_per_block / planes : bulk * !which.alone;
        times[i] = (PriorityTimes){.pack_end = wait + 1e-4, .bulk_end = bulk};
    }
}

static void lab_reserve(Reservation *reservation, const ReserveCase *cases, PriorityTimes *times,
                        int count) {
    if (gpu_is("plain"))
        error_set(&reservation->why_not, STATUS_BAD_INPUT, "made-up old driver");
    else
        reservation->granted = (int)round_up(reservation->asked, 2);
    reservation->launched = reservation->replayed = (SmsUsed){10 - reservation->granted, 10};
    for (int i = 0; i < count; i++) {
        const ReserveCase which = cases[i];
        const bool reserved = which.remedy == REMEDY_RESERVE;
        const double bulk = reserved && which.compute_bound ? 1.25e-3 : 1e-3;
        const double wait = reserved                          ? 0
                            : which.remedy == REMEDY_PRIORITY ? bulk / which.waves
                                                              : bulk;
        times[i] = (PriorityTimes){.pack_end = wait + 1e-5, .bulk_end = bulk};
    }
}

static StartTimes lab_first_start(StartCase which) {
    const double a = 2e-4, b = 2e-3;
    const bool a_leads = gpu_is("plain") || !which.two_streams
                             ? which.a_first
                             : which.a_has_priority || (which.a_first && !which.queued);
    const double a_begin = a_leads ? 0 : b, b_begin = which.a_first && !which.two_streams ? a : 0;
    return (StartTimes){a_begin, a_begin + a, b_begin, b_begin + b};
}

static OrderTimes lab_launch_order(OrderCase which) {
    const bool serial = !which.interleaved && queues() == 1;
    const double turns = ORDER_KERNELS * (serial ? which.streams : 1);
    const double factor = which.events == EVENTS_TIMED ? 1.5 : 1;
    return (OrderTimes){3e-6 * which.streams * ORDER_KERNELS * factor,
                        1e-6 * ORDER_KERNEL_MICROSECONDS * turns * factor};
}

static ThreadTimes lab_threads(Submitter submitter, int streams) {
    if (gpu_is("broken"))
        fatal("cudaGraphLaunch failed: made-up failure");
    const double launch = submitter == SUBMIT_GRAPH                             ? 1e-6
                          : submitter == SUBMIT_THREAD_EACH && !gpu_is("plain") ? 6e-6
                                                                                : 3e-6;
    return (ThreadTimes){launch, launch, 5e-6 + launch * streams};
}

static Depth lab_queue_depth(DepthCase which) {
    const int used = which.streams < queues() ? which.streams : queues();
    const bool copies_have_own_queue = gpu_is("plain") && which.filler == FILL_BOTH;
    return (Depth){.accepted = 1000 * used * (copies_have_own_queue ? 2 : 1), .blocked = true};
}

bool lab_gpu_find(LabGpu *gpu, Error *error) {
    (void)error, (void)queues();
    *gpu = (LabGpu){.priority = lab_priority,
                    .reserve = lab_reserve,
                    .first_start = lab_first_start,
                    .launch_order = lab_launch_order,
                    .threads = lab_threads,
                    .queue_depth = lab_queue_depth,
                    .name = "Fake <GPU> $x^2$",
                    .multiprocessors = 10,
                    .highest_priority = gpu_is("plain") ? 0 : -5,
                    .driver_version = 12040,
                    .runtime_version = 12000,
                    .free_bytes = (size_t)(gpu_is("tiny") ? 2 : 80) << 30};
    return true;
}
