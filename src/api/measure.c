// The library's one call that needs the analysis.
#include "analysis/benchmark.h"
#include "analysis/statistics.h"
#include "api/api_private.h"
#include "util/prose.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const double LOOP_SECONDS = 0.2, COSTLY_SHELL = 0.5;
enum { ROUNDS = 5, MOST_REPEATS = 512, WARM_UP_STEPS = 2, LEAST_STEPS = 4, MOST_STEPS = 2000 };

// The step both ways, and the kernel alone both ways.
typedef struct {
    Estimate split_step, whole_step, split_kernel, whole_kernel;
} Ways;

// The findings that only the library has.
static Prose describe_ways(const Results *results, const Ways *ways, bool any_interior) {
    const Estimate whole = ways->whole_kernel, split = ways->split_kernel;
    const double cost = split.value - whole.value,
                 gain = fmin(whole.value, results->parts.exchange.value);
    Prose lines = {0};
    if (!results->summary.message_bytes)
        return lines;
    if (!any_interior)
        prose_add(&lines,
                  "one_piece: No box is thicker than its shell, so halo_step runs your kernel in "
                  "one piece, and nothing overlaps. Give each rank a larger box.\n");
    else if (results->summary.one_piece)
        prose_add(&lines,
                  "one_piece: halo_step runs your kernel in one piece and then exchanges, so "
                  "nothing overlaps. A step takes %s that way, and %s with split = HALO_YES.\n",
                  prose_seconds(ways->whole_step.value).text,
                  prose_seconds(ways->split_step.value).text);
    if (cost - split.noise - whole.noise > COSTLY_SHELL * gain)
        prose_add(&lines,
                  "shell_costly: Your kernel takes %s as shell and interior, but %s in one piece, "
                  "and overlap can save at most %s. Try another `shell`%s.\n",
                  prose_seconds(split.value).text, prose_seconds(whole.value).text,
                  prose_seconds(gain).text,
                  results->summary.reserved_sms ? " or a smaller `reserve_sms`" : "");
    return lines;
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

// As the caller would run them, so with any hand-over to and from its stream.
static void queue_steps(const Benchmark *benchmark, bool one_piece) {
    for (int64_t step = 0; step < benchmark->repeats; step++)
        queue_step(benchmark->context, one_piece);
}

static void queue_split_steps(const Benchmark *benchmark) {
    queue_steps(benchmark, false);
}

static void queue_whole_steps(const Benchmark *benchmark) {
    queue_steps(benchmark, true);
}

static void queue_split_kernel(const Benchmark *benchmark) {
    engine_sweep_whole(benchmark->engine, false);
    engine_advance(benchmark->engine, benchmark->mode, benchmark->repeats);
}

static void queue_whole_kernel(const Benchmark *benchmark) {
    HaloSet *set = ((const Call *)benchmark->context)->set;
    const Lane lane = benchmark_baseline_lane(set->halo->device);
    for (int i = 0; i < benchmark->repeats; i++)
        queue_callers_kernel(set, lane, box_of_size(set->plan->layout->size));
}

static Benchmark benchmark_of(const Call *call, void (*queue)(const Benchmark *), Parts parts) {
    const StepMode mode = {parts, .schedule = SCHEDULE_OVERLAP};
    return (Benchmark){call->set->engine, queue, mode, 1, MOST_REPEATS, .context = call};
}

// They take turns, so that a drifting machine favours none.
static Ways time_ways(const Call *call) {
    Benchmark ways[] = {benchmark_of(call, queue_split_steps, PARTS_ALL),
                        benchmark_of(call, queue_whole_steps, PARTS_ALL),
                        benchmark_of(call, queue_split_kernel, PARTS_BULK),
                        benchmark_of(call, queue_whole_kernel, PARTS_BULK)};
    double seconds[COUNT_OF(ways)][ROUNDS];
    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        ways[way].repeats = WARM_UP_STEPS;
        benchmark_once(ways[way]);
        ways[way] = benchmark_calibrated(ways[way]);
    }
    for (int round = 0; round < ROUNDS; round++)
        for (size_t way = 0; way < COUNT_OF(ways); way++)
            seconds[way][round] = benchmark_time(&ways[way]).all;
    return (Ways){statistics_estimate(seconds[0], ROUNDS), statistics_estimate(seconds[1], ROUNDS),
                  statistics_estimate(seconds[2], ROUNDS), statistics_estimate(seconds[3], ROUNDS)};
}

static void queue_accumulations(const Benchmark *benchmark) {
    for (int64_t i = 0; i < benchmark->repeats; i++)
        queue_accumulate(benchmark->context);
}

static double time_accumulate(const Call *call) {
    if (!call->set->reverse)
        return NAN;
    Benchmark benchmark =
        benchmark_calibrated(benchmark_of(call, queue_accumulations, PARTS_EXCHANGE));
    double seconds[ROUNDS];
    for (int round = 0; round < ROUNDS; round++)
        seconds[round] = benchmark_time(&benchmark).all;
    return statistics_median(seconds, ROUNDS);
}

// Without overlap the caller would run its kernel whole, so that is its computing, and what a split
// adds is a cost of the exchange.
static void count_whole_kernel(Results *results, Estimate whole) {
    results->summary.serial_seconds -= results->parts.compute.value - whole.value;
    results->summary.compute_seconds = whole.value;
    results->parts.compute = whole;
}

// Between the host and every array that the handle has bound, ghosts too. Returns the bytes, and
// with no `copy` only counts them.
static size_t copy_arrays(const Halo *halo, Way way, char *copy) {
    size_t bytes = 0;
    for (const HaloSet *set = halo->sets; set; set = set->next) {
        const Layout *layout = set->plan->layout;
        for (int variable = 0; variable < set->plan->variables; layout++) {
            const Box cells = layout->store[STORE_MAIN].cells;
            for (int left = layout->variables; left; left--, variable++) {
                if (copy)
                    engine_transfer(set->engine, NULL, way, STORE_MAIN, variable, cells,
                                    copy + bytes);
                bytes += (size_t)(box_cells(cells) * layout->value_bytes);
            }
        }
    }
    return bytes;
}

static void take_times(const Call *call) {
    HaloSet *set = call->set;
    Engine *engine = set->engine;
    const EngineInfo *info = engine_info(engine);
    const Ways ways = time_ways(call);
    if (set->splits == CHOICE_AUTO)
        splitting_settle(&set->splitting,
                         one_piece_wins(ways.whole_step.value, ways.split_step.value));
    const bool one_piece = set->splitting.one_piece;
    engine_sweep_whole(engine, one_piece);

    Results *results = analysis_start(engine);
    analysis_measure(engine, results, NULL);
    count_whole_kernel(results, ways.whole_kernel);
    results->parts.step = one_piece ? ways.whole_step : ways.split_step;
    Benchmark steps =
        benchmark_of(call, one_piece ? queue_whole_steps : queue_split_steps, PARTS_ALL);
    steps.least = LEAST_STEPS;
    steps.most = MOST_STEPS;
    Summary *summary = &results->summary;
    benchmark_series(steps, (Series){1, LOOP_SECONDS, INFINITY, floor}, results->parts.step.value,
                     &summary->seconds_per_step);
    analysis_conclude(engine, results, true, "");

    const bool any_interior = comm_any(&info->comm, !info->no_interior);
    free((void *)set->times.findings);
    set->times =
        (HaloTimes){.size = sizeof(HaloTimes),
                    .split_seconds = ways.split_kernel.value,
                    .step_seconds = summary->seconds_per_step,
                    .compute_seconds = summary->compute_seconds,
                    .exchange_seconds = summary->exchange_seconds,
                    .exposed = summary->exposed_seconds,
                    .exposed_uncertainty = summary->exposed_uncertainty,
                    .hidden = summary->hidden,
                    .hidden_uncertainty = summary->hidden_uncertainty,
                    .transport = TRANSPORT_NAMES[info->transport],
                    .findings = share_findings(&info->comm, results,
                                               describe_ways(results, &ways, any_interior).text),
                    .one_piece = one_piece || summary->one_piece,
                    .accumulate_seconds = time_accumulate(call)};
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
        // An exchange that ended after the copy would be undone with it.
        for (HaloSet *set = call->halo->sets; set; set = set->next)
            engine_exchange_end(set->engine);
        queue_step(call, call->set->splitting.one_piece);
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
