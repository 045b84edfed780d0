// Findings about the step itself: why the exchange was not hidden, or could not be.
#include "analysis/findings_internal.h"

#include <math.h>

// In a shorter bulk kernel the trace's own events decide the order of things.
static const double SHORTEST_TRACEABLE_BULK = 50e-6;

// As shares of the bulk kernel: a delay that it must have caused, and what counts as its end.
static const double HELD_UP = 0.5, BULK_ENDING = 0.8;

static const double WELL_HIDDEN = 0.8;
static const double LONG_EXCHANGE = 1.1, NEGLIGIBLE_EXCHANGE = 0.01, WORTHWHILE_GAIN = 0.05;
static const double LAUNCHES_IN_SHORT_BULK = 8, LAUNCH_SHARE_OF_STEP = 0.25;

// Whether something that alone happens at `alone` was held until the bulk kernel was ending.
static bool held_by_bulk(const RankEvidence *rank, double together, double alone) {
    const Milestones *real = &rank->together;
    const double bulk = rank->alone.bulk_end;
    return bulk > SHORTEST_TRACEABLE_BULK && together - alone > HELD_UP * bulk &&
           together > real->bulk_begin + BULK_ENDING * (real->bulk_end - real->bulk_begin);
}

static const RankEvidence *first_named(const Inquiry *inquiry) {
    for (int rank = 0; rank < inquiry->ranks; rank++)
        if (inquiry->named[rank])
            return &inquiry->evidence->ranks[rank];
    return NULL;
}

static const char *boundary_advice(const Config *config, const RankEvidence *rank) {
    if (config->backend == BACKEND_CUDA && !rank->seat.gpu.has_priorities)
        return "This GPU has no stream priorities: try launch_first=boundary.";
    if (config->priority != PRIORITY_HIGH)
        return "Use priority=high.";
    if (config->launch_first == FIRST_BULK)
        return "Priority cannot interrupt blocks that have started: try launch_first=boundary.";
    return "Priority cannot interrupt blocks that have started: look for other work on the device.";
}

void find_boundary_queued(Inquiry *inquiry) {
    const Evidence *evidence = inquiry->evidence;
    if (evidence->config->schedule == SCHEDULE_SERIAL || findings_have(inquiry, "gpu_time_sliced"))
        return;
    for (int i = 0; i < inquiry->ranks; i++) {
        const RankEvidence *rank = &evidence->ranks[i];
        inquiry->named[i] = held_by_bulk(rank, rank->together.packed, rank->alone.packed);
    }
    const RankEvidence *rank = first_named(inquiry);
    if (!rank)
        return;
    prose_add(&inquiry->prose, "The boundary kernel queued behind the bulk kernel (");
    findings_list_named(inquiry);
    prose_add(&inquiry->prose,
              "): it needs %s, but ended after %s, and the bulk after %s, so the messages left too "
              "late to be hidden. %s",
              prose_seconds(rank->alone.packed).text, prose_seconds(rank->together.packed).text,
              prose_seconds(rank->together.bulk_end).text, boundary_advice(evidence->config, rank));
    findings_file(inquiry, "boundary_queued");
}

static void add_late_message_advice(Prose *prose, const Config *config, const Summary *summary) {
    const bool staging_lost = summary->trial_staged_seconds > summary->trial_mpi_seconds;
    if (config->backend == BACKEND_CPU)
        prose_add(prose, "MPI is polled only between slabs of the bulk: try a larger box, or "
                         "another MPI transport layer.");
    else if (config->transport == TRANSPORT_MPI)
        prose_add(prose,
                  "Within a GPU, CUDA-aware MPI copies with a kernel of default priority, which "
                  "queues behind the bulk. Try transport=ipc%s.",
                  staging_lost ? "" : " or transport=staged");
    else
        prose_add(prose, "Try another transport: --tune times them all.");
}

// A rank also waits for a neighbour that is late itself, so this must be the rule, not the
// exception.
void find_late_messages(Inquiry *inquiry) {
    const Evidence *evidence = inquiry->evidence;
    const double compute = evidence->compute.value, exchange = evidence->exchange.value;
    const double hidden = (compute + exchange - evidence->step.value) / fmin(compute, exchange);
    if (evidence->config->schedule == SCHEDULE_SERIAL || !(hidden < WELL_HIDDEN) ||
        findings_take_turns(inquiry) || findings_have(inquiry, "boundary_queued") ||
        findings_have(inquiry, "slow_ranks") || findings_have(inquiry, "slow_links") ||
        findings_have(inquiry, "load_imbalance"))
        return;
    for (int i = 0; i < inquiry->ranks; i++) {
        const RankEvidence *rank = &evidence->ranks[i];
        inquiry->named[i] = rank->alone.arrived < HELD_UP * rank->alone.bulk_end &&
                            held_by_bulk(rank, rank->together.arrived, rank->alone.arrived);
    }
    const RankEvidence *rank = first_named(inquiry);
    if (!rank || 2 * findings_count_named(inquiry) <= inquiry->ranks)
        return;
    prose_add(&inquiry->prose,
              "Messages arrive only when the bulk kernel ends: packed after %s, they came after "
              "%s, and the bulk ended after %s%s. With no bulk they come after %s. ",
              prose_seconds(rank->together.packed).text, prose_seconds(rank->together.arrived).text,
              prose_seconds(rank->together.bulk_end).text,
              rank->seat.gpu_ranks > 1 ? " (they also wait for other ranks' on that GPU)" : "",
              prose_seconds(rank->alone.arrived).text);
    add_late_message_advice(&inquiry->prose, evidence->config, evidence->summary);
    findings_file(inquiry, "messages_late");
}

static const char *launch_advice(const Config *config, const Summary *summary) {
    if (config->backend == BACKEND_CPU)
        return "Give each rank a larger box.";
    if (summary->mpi_messages)
        return "Give each rank a larger box, or take the host out of the step with transport=ipc.";
    if (config->graph != CHOICE_ON)
        return "Give each rank a larger box, or try graph=on.";
    return config->fuse == 1 ? "Give each rank a larger box, or try fuse."
                             : "Give each rank a larger box.";
}

void find_launch_bound(Inquiry *inquiry) {
    const Evidence *evidence = inquiry->evidence;
    const double launch = evidence->summary->launch_seconds;
    const double compute = evidence->compute.value * evidence->config->fuse;
    const double step = evidence->step.value * evidence->config->fuse;
    double operations = NAN;
    for (int rank = 0; rank < inquiry->ranks; rank++)
        operations = fmax(operations, evidence->ranks[rank].together.operations);
    if (!(compute < LAUNCHES_IN_SHORT_BULK * launch ||
          operations * launch > LAUNCH_SHARE_OF_STEP * step))
        return;
    prose_add(&inquiry->prose,
              "Starting work rivals doing it: a kernel with nothing to do costs %s, %s has %.0f "
              "kernels and copies, and all its computing takes %s. %s",
              prose_seconds(launch).text, evidence->config->fuse > 1 ? "a fused step" : "a step",
              operations, prose_seconds(compute).text,
              launch_advice(evidence->config, evidence->summary));
    findings_file(inquiry, "launch_bound");
}

void find_long_exchange(Inquiry *inquiry) {
    const Evidence *evidence = inquiry->evidence;
    const Config *config = evidence->config;
    const Estimate compute = evidence->compute, exchange = evidence->exchange;
    if (!evidence->summary->message_bytes ||
        !(exchange.value - exchange.noise > LONG_EXCHANGE * (compute.value + compute.noise)))
        return;
    prose_add(&inquiry->prose,
              "The exchange (%s a step) is longer than the computing (%s), so even full overlap "
              "hides only part of it. Give each rank a larger box",
              prose_seconds(exchange.value).text, prose_seconds(compute.value).text);
    if (config->fuse < MAX_FUSE)
        prose_add(&inquiry->prose, ", or pay the latency less often with fuse=%d", MAX_FUSE);
    if (config->backend == BACKEND_CUDA && !evidence->summary->direct_messages &&
        !evidence->summary->emulated)
        prose_add(&inquiry->prose, ", or keep messages on the GPUs with transport=ipc");
    prose_add(&inquiry->prose, ".");
    findings_file(inquiry, "exchange_bound");
}

void find_serial_schedule(Inquiry *inquiry) {
    const Evidence *evidence = inquiry->evidence;
    const double gain = fmin(evidence->compute.value, evidence->exchange.value);
    if (evidence->config->schedule != SCHEDULE_SERIAL || !evidence->summary->message_bytes ||
        !(gain > WORTHWHILE_GAIN * evidence->step.value))
        return;
    prose_add(&inquiry->prose,
              "The exchange and the bulk kernel run one after the other. schedule=overlap could "
              "save up to %s a step.",
              prose_seconds(gain).text);
    findings_file(inquiry, "serial_schedule");
}

void find_nothing_to_overlap(Inquiry *inquiry) {
    const Evidence *evidence = inquiry->evidence;
    if (!evidence->summary->message_bytes)
        prose_add(&inquiry->prose, "No message is sent. To see an exchange, start more ranks, or "
                                   "use loopback=on with a periodic boundary.");
    else if (evidence->exchange.value < NEGLIGIBLE_EXCHANGE * evidence->compute.value)
        prose_add(&inquiry->prose,
                  "The exchange (%s a step) is under 1%% of the computing (%s), so overlap has "
                  "little to gain. To study it, use smaller boxes or link_latency_us.",
                  prose_seconds(evidence->exchange.value).text,
                  prose_seconds(evidence->compute.value).text);
    else
        return;
    findings_file(inquiry, "nothing_to_overlap");
}
