// The library's one call that needs the analysis.
#include "analysis/benchmark.h"
#include "analysis/statistics.h"
#include "api/api_private.h"
#include "util/prose.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const double LOOP_SECONDS = 0.2, COSTLY_SHELL = 0.5;
enum {
    WHOLE_ROUNDS = 5,
    MOST_REPEATS = 512,
    WARM_UP_STEPS = 2,
    LEAST_STEPS = 4,
    MOST_STEPS = 2000
};

// The one finding that only the library has: the split into shell and interior cost a good part of
// what overlap could save.
static Prose describe_shell(const Results *results, Estimate split) {
    const Estimate whole = results->parts.compute;
    const double cost = split.value - whole.value,
                 gain = fmin(whole.value, results->parts.exchange.value);
    Prose line = {0};
    if (results->summary.message_bytes && cost - split.noise - whole.noise > COSTLY_SHELL * gain)
        prose_add(&line,
                  "shell_costly: Your kernel takes %s as shell and interior, but %s in one piece, "
                  "and overlap can save at most %s. "
                  "Try another `shell`%s, or the whole kernel and then halo_exchange.\n",
                  prose_seconds(split.value).text, prose_seconds(whole.value).text,
                  prose_seconds(gain).text,
                  results->summary.reserved_sms ? " or a smaller `reserve_sms`" : "");
    return line;
}

// Rank 0's findings and then `last`, on every rank. To be freed.
static char *share_findings(const Comm *comm, const Results *results, const char *last) {
    size_t size = ((size_t)results->finding_count + 1) * (sizeof(Finding) + sizeof ": \n"),
           used = 0;
    comm_broadcast(comm, 0, &size, sizeof size);
    char *text = allocate(size, 1);
    for (int i = 0; i < results->finding_count; i++)
        used += (size_t)snprintf(text + used, size - used, "%s: %s\n", results->findings[i].code,
                                 results->findings[i].text);
    snprintf(text + used, size - used, "%s", last);
    comm_broadcast(comm, 0, text, size);
    return text;
}

// As the caller would run them, so with the hand-over to and from its stream.
static void queue_steps(const Benchmark *benchmark) {
    for (int64_t step = 0; step < benchmark->repeats; step++)
        queue_step(benchmark->context);
}

static void queue_whole_box(const Benchmark *benchmark) {
    HaloSet *set = ((const Call *)benchmark->context)->set;
    const Lane lane = benchmark_baseline_lane(set->halo->device);
    for (int i = 0; i < benchmark->repeats; i++)
        queue_callers_kernel(set, lane, box_of_size(set->plan->layout->size));
}

// The analysis timed the kernel as shell and interior. Without overlap the caller would run it
// whole, so that is its computing, and what the split adds is a cost of the exchange.
static void time_whole_kernel(const Call *call, Results *results) {
    Benchmark whole = benchmark_calibrated((Benchmark){
        call->set->engine, queue_whole_box, .least = 1, .most = MOST_REPEATS, .context = call});
    double seconds[WHOLE_ROUNDS];
    for (int round = 0; round < WHOLE_ROUNDS; round++)
        seconds[round] = benchmark_time(&whole).all;
    const double split = results->parts.compute.value;
    results->parts.compute = statistics_estimate(seconds, WHOLE_ROUNDS);
    results->summary.compute_seconds = results->parts.compute.value;
    results->summary.serial_seconds -= split - results->parts.compute.value;
}

// Between the host and every array that the handle has bound, ghosts too. Returns the bytes, and
// with no `copy` only counts them.
static size_t copy_arrays(const Halo *halo, Way way, char *copy) {
    size_t bytes = 0;
    for (const HaloSet *set = halo->sets; set; set = set->next)
        for (int array = 0; array < set->plan->arrays; array++) {
            const Layout *layout = &set->plan->layout[array];
            const Box cells = layout->store[STORE_MAIN].cells;
            if (copy)
                engine_transfer(set->engine, NULL, way, STORE_MAIN, array, cells, copy + bytes);
            bytes += (size_t)(box_cells(cells) * layout->value_bytes);
        }
    return bytes;
}

static void take_times(const Call *call) {
    HaloSet *set = call->set;
    Engine *engine = set->engine;
    const EngineInfo *info = engine_info(engine);
    const Benchmark steps = {engine,         queue_steps, engine_mode(engine),
                             LEAST_STEPS,    MOST_STEPS,  .repeats = WARM_UP_STEPS,
                             .context = call};
    benchmark_once(steps);
    Results *results = analysis_start(engine);
    analysis_measure(engine, results, NULL);
    const Estimate split = results->parts.compute;
    time_whole_kernel(call, results);
    Summary *summary = &results->summary;
    benchmark_series(steps, (Series){1, LOOP_SECONDS, INFINITY, floor}, results->parts.step.value,
                     &summary->seconds_per_step);
    analysis_conclude(engine, results, true, "");

    free((void *)set->times.findings);
    set->times = (HaloTimes){
        .size = sizeof(HaloTimes),
        .split_seconds = split.value,
        .step_seconds = summary->seconds_per_step,
        .compute_seconds = summary->compute_seconds,
        .exchange_seconds = summary->exchange_seconds,
        .exposed = summary->exposed_seconds,
        .exposed_uncertainty = summary->exposed_uncertainty,
        .hidden = summary->hidden,
        .hidden_uncertainty = summary->hidden_uncertainty,
        .transport = TRANSPORT_NAMES[info->transport],
        .findings = share_findings(&info->comm, results, describe_shell(results, split).text)};
    results_free(results);
}

// The kernel runs many times, and may update arrays in place. So they take the one step that counts
// first, and then wait on the host, where there is more room than on a GPU.
static bool measure(Call *call, Error *error) {
    const Comm *comm = &engine_info(call->set->engine)->comm;
    const bool complete =
        (call->kernel && call->out) ||
        error_set(error, STATUS_BAD_INPUT, "the kernel, or the place for the times, is NULL");
    if (!comm_agree(comm, complete, error))
        return false;
    const size_t bytes = copy_arrays(call->halo, TO_HOST, NULL);
    // NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): never 0, as this set is bound
    char *saved = calloc(bytes, 1);
    const bool room = saved || error_set(error, STATUS_FAILURE,
                                         "the host has no room for a copy of the bound arrays (%s)",
                                         text_bytes((double)bytes).text);
    const bool ok = comm_agree(comm, room, error);
    if (ok) {
        queue_step(call);
        engine_barrier(call->set->engine);
        copy_arrays(call->halo, TO_HOST, saved);
        take_times(call);
        copy_arrays(call->halo, TO_DEVICE, saved);
        *(const HaloTimes **)call->out = &call->set->times;
    }
    free(saved);
    return ok;
}

int halo_measure(HaloSet *set, HaloKernel *kernel, void *user, void *stream,
                 const HaloTimes **times) {
    if (times)
        *times = NULL;
    return call_on_set((Call){__func__, .set = set, .stream = stream, .kernel = kernel,
                              .user = user, .out = (void *)times, .uses_nan = true},
                       false, measure);
}
