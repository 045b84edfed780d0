// The library's one call that needs the analysis.
#include "analysis/analysis.h"
#include "halo/api/handles.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const double LOOP_SECONDS = 0.2;
enum { WARM_UP_STEPS = 2, LEAST_STEPS = 4, MOST_STEPS = 2000 };

// Rank 0's findings, on every rank. To be freed.
static char *share_findings(const Comm *comm, const Results *results) {
    size_t size = 1 + (size_t)results->finding_count * (sizeof(Finding) + sizeof ": \n"), used = 0;
    comm_broadcast(comm, 0, &size, sizeof size);
    char *text = allocate(size, 1);
    for (const Finding *finding = results->findings;
         finding != results->findings + results->finding_count; finding++)
        used +=
            (size_t)snprintf(text + used, size - used, "%s: %s\n", finding->code, finding->text);
    comm_broadcast(comm, 0, text, size);
    return text;
}

// As the caller would run them, so with the hand-over to and from its stream.
static double time_steps(const Call *call, int steps) {
    Engine *engine = call->set->engine;
    const double start = engine_start_together(engine);
    for (int step = 0; step < steps; step++)
        set_step(call);
    engine_drain(engine);
    return comm_max(&engine_info(engine)->comm, (clock_now() - start) / steps);
}

static bool measure(Call *call, Error *error) {
    HaloSet *set = call->set;
    Engine *engine = set->engine;
    const EngineInfo *info = engine_info(engine);
    const bool complete =
        (call->kernel && call->out) ||
        error_set(error, STATUS_BAD_INPUT, "the kernel, or the place for the times, is NULL");
    if (!comm_agree(&info->comm, complete, error))
        return false;

    time_steps(call, WARM_UP_STEPS);
    Results *results = analysis_start(engine);
    analysis_measure(engine, results);
    const double steps =
        fmax(LEAST_STEPS, fmin(LOOP_SECONDS / results->parts.step.value, MOST_STEPS));
    Summary *summary = &results->summary;
    summary->seconds_per_step = time_steps(call, (int)steps);
    analysis_conclude(engine, results, true);

    free((void *)set->times.findings);
    set->times = (HaloTimes){.step_seconds = summary->seconds_per_step,
                             .compute_seconds = summary->compute_seconds,
                             .exchange_seconds = summary->exchange_seconds,
                             .exposed = summary->exposed_seconds,
                             .exposed_uncertainty = summary->exposed_uncertainty,
                             .hidden = summary->hidden,
                             .hidden_uncertainty = summary->hidden_uncertainty,
                             .transport = TRANSPORT_NAMES[info->transport],
                             .findings = share_findings(&info->comm, results)};
    results_free(results);
    *(const HaloTimes **)call->out = &set->times;
    return true;
}

int halo_measure(HaloSet *set, HaloKernel *kernel, void *user, void *stream,
                 const HaloTimes **times) {
    if (times)
        *times = NULL;
    return call_on_set((Call){__func__, .set = set, .stream = stream, .kernel = kernel,
                              .user = user, .out = (void *)times},
                       false, measure);
}
