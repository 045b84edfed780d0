// Findings about the step itself: why the exchange was not hidden, or could not be.
#include "analysis/draft.h"
#include "halo/needs.h"

#include <math.h>
#include <string.h>

// In a shorter bulk kernel the trace's own events decide the order of things.
static const double SHORTEST_TRACEABLE_BULK = 50e-6;

// As shares of the bulk kernel's time: the delay that counts as being held up by it, and the point
// from which it counts as ending.
static const double HELD_UP = 0.5, BULK_ENDING = 0.8;

static const double WELL_HIDDEN = 0.8;
static const double LONG_EXCHANGE = 1.1, NEGLIGIBLE_EXCHANGE = 0.01, WORTHWHILE_GAIN = 0.05;
static const double LAUNCHES_IN_SHORT_BULK = 8, LAUNCH_SHARE_OF_STEP = 0.25;
static const double REDUCTION_SHARE_OF_STEP = 0.25;
static const double COARSE_SHARE_OF_STEP = 0.25;
static const double SLOWER_THAN_STAGING = 1.25;

static bool any_box_has_interior(const Draft *draft) {
    for (int rank = 0; rank < draft->rank_count; rank++)
        if (!draft->ranks[rank].no_interior)
            return true;
    return false;
}

// halo_measure says this in its own words.
void find_one_piece(Draft *draft) {
    const Summary *summary = draft->summary;
    if (!summary->one_piece || draft->setup->schedule != SCHEDULE_OVERLAP ||
        draft->setup->for_library)
        return;
    if (!draft->setup->sweeps_whole || !any_box_has_interior(draft)) {
        for (int rank = 0; rank < draft->rank_count; rank++)
            draft->named[rank] = draft->ranks[rank].no_interior;
        draft_add(
            draft,
            "For %s, the box is no thicker than its shell. It is updated in one piece, with no "
            "bulk kernel beside the exchange. Give each rank a larger box.",
            draft_list_named(draft).text);
        return;
    }
    draft_add(draft,
              "No bulk kernel runs beside the exchange: each box is updated in one piece, and "
              "then exchanged. ");
    if (one_piece_wins(summary->trial_one_piece_seconds, summary->trial_shell_seconds))
        draft_add(draft,
                  "That took %s a step, and %s with a shell, which here costs more than it hides. "
                  "To see the overlap all the same, use shell=on.",
                  prose_seconds(summary->trial_one_piece_seconds).text,
                  prose_seconds(summary->trial_shell_seconds).text);
    else
        draft_add(draft, "To overlap them, use shell=on.");
}

// A wait for free ghosts is long if a neighbour is late, or if its own kernel has to queue. The
// latest rank waits for nobody, so only the shortest of all ranks' waits is sure to be queueing.
static double least_made_way(const Draft *draft) {
    double least = NAN;
    for (int rank = 0; rank < draft->rank_count; rank++)
        least = fmin(least, draft->ranks[rank].together.made_way);
    return least;
}

// Whether something that alone happens at `alone` was held until the bulk kernel was ending, and
// not by a late neighbour.
static bool held_by_bulk(const RankEvidence *rank, double together, double alone, double queued) {
    const Milestones *real = &rank->together;
    const double bulk = rank->alone.bulk_end;
    together -= fmax(0, real->made_way - queued);
    return bulk > SHORTEST_TRACEABLE_BULK && together - alone > HELD_UP * bulk &&
           together > real->bulk_begin + BULK_ENDING * (real->bulk_end - real->bulk_begin);
}

static const char *boundary_advice(const RunSetup *setup, const RankEvidence *rank) {
    if (setup->backend == BACKEND_CUDA && !rank->info.gpu.has_priorities)
        return "This GPU has no stream priorities: try launch_first=boundary.";
    if (setup->priority != PRIORITY_HIGH)
        return "Use priority=high.";
    if (setup->launch_first == FIRST_BULK)
        return "Priority cannot interrupt blocks that have started: try launch_first=boundary.";
    return "Priority cannot interrupt blocks that have started: look for other work on the device.";
}

void find_boundary_queued(Draft *draft) {
    if (draft->setup->schedule == SCHEDULE_SERIAL || gpus_take_turns(draft))
        return;
    const double queued = least_made_way(draft);
    for (int i = 0; i < draft->rank_count; i++) {
        const RankEvidence *rank = &draft->ranks[i];
        // On a shared GPU, even a pack of high priority waits for the other ranks' kernels.
        draft->named[i] = (rank->info.gpu_ranks <= 1 || draft->setup->priority != PRIORITY_HIGH) &&
                          held_by_bulk(rank, rank->together.packed, rank->alone.packed, queued);
    }
    const RankEvidence *rank = draft_first_named(draft);
    if (rank)
        draft_add(draft,
                  "The boundary kernel queued behind the bulk kernel (%s): it needs %s, but ended "
                  "after %s, and the bulk after %s, so the messages left too late to be hidden. %s",
                  draft_list_named(draft).text, prose_seconds(rank->alone.packed).text,
                  prose_seconds(rank->together.packed).text,
                  prose_seconds(rank->together.bulk_end).text, boundary_advice(draft->setup, rank));
}

static bool has_link_within_gpu(const Draft *draft, const RankEvidence *rank) {
    for (int i = 0; i < rank->link_count; i++)
        if (!strcmp(draft->ranks[rank->links[i].source].info.gpu.uuid, rank->info.gpu.uuid))
            return true;
    return false;
}

static void add_late_message_advice(Draft *draft, const RankEvidence *rank) {
    const RunSetup *setup = draft->setup;
    const Summary *summary = draft->summary;
    const bool staging_lost = summary->trial_staged_seconds > summary->trial_mpi_seconds;
    const bool within_gpu = has_link_within_gpu(draft, rank);
    if (setup->backend == BACKEND_CPU)
        draft_add(draft, "MPI is polled only between slabs of the bulk: try a larger box, or "
                         "another MPI transport layer.");
    else if (transport_has(setup->transport, TRANSPORT_NEEDS_CUDA_AWARE))
        draft_add(draft, "%s Try %stransport=ipc%s.",
                  within_gpu
                      ? "Within a GPU, CUDA-aware MPI copies with a kernel of default priority, "
                        "which queues behind the bulk."
                      : "Between GPUs, copy engines or the adapter can move a message while the "
                        "bulk runs, so check whether this MPI waits for the whole device.",
                  within_gpu && !summary->reserved_sms
                      ? "reserve_sms=12, which keeps multiprocessors free for that copy, or "
                      : "",
                  staging_lost ? "" : " or transport=staged");
    else
        draft_add(draft, "Try another transport%s.",
                  setup->for_library ? "" : ": --tune times them all");
}

// A rank also waits when its neighbour is late, so this is reported only if most ranks show it.
void find_messages_late(Draft *draft) {
    const double compute = all_but_exchange(draft->parts->compute, draft->parts->reducing).value,
                 exchange = draft->parts->exchange.value;
    const double hidden = (compute + exchange - draft->parts->step.value) /
                          hideable_seconds(compute, exchange, draft->parts->cover);
    if (draft->setup->schedule == SCHEDULE_SERIAL || !(hidden < WELL_HIDDEN) ||
        ranks_take_turns(draft) || already_found(draft, "boundary_queued") ||
        already_found(draft, "slow_ranks") || already_found(draft, "slow_links") ||
        already_found(draft, "load_imbalance") || already_found(draft, "gpu_shared"))
        return;
    const double queued = least_made_way(draft);
    for (int i = 0; i < draft->rank_count; i++) {
        const RankEvidence *rank = &draft->ranks[i];
        draft->named[i] = rank->alone.arrived < HELD_UP * rank->alone.bulk_end &&
                          held_by_bulk(rank, rank->together.arrived, rank->alone.arrived, queued);
    }
    const RankEvidence *rank = draft_first_named(draft);
    if (!rank || 2 * draft_count_named(draft) <= draft->rank_count)
        return;
    draft_add(draft,
              "Messages arrive only when the bulk kernel ends: packed after %s, they came after "
              "%s, and the bulk ended after %s%s. With no bulk they come after %s. ",
              prose_seconds(rank->together.packed).text, prose_seconds(rank->together.arrived).text,
              prose_seconds(rank->together.bulk_end).text,
              rank->info.gpu_ranks > 1 ? " (they also wait for other ranks' on that GPU)" : "",
              prose_seconds(rank->alone.arrived).text);
    add_late_message_advice(draft, rank);
}

// How many sends or puts the rank makes, each at a cost of its own. One kernel stores all the
// messages that go through windows.
static int separate_sends(const RunSetup *setup, const RankEvidence *rank) {
    const bool one_each = transport_has(setup->transport, TRANSPORT_IS_DIRECT) &&
                          !transport_has(setup->transport, TRANSPORT_HAS_WINDOWS);
    return one_each ? rank->link_count : rank->mpi_sends;
}

// exchange=axes saves all sends but six, and pays for up to two more rounds. A round costs what the
// smallest message takes. The sends share what is left of the exchange after that and the bytes.
static bool axes_would_pay(const Draft *draft, const RankEvidence *rank) {
    const int sends = separate_sends(draft->setup, rank);
    const Link *links = rank->links, *end = links + rank->link_count;
    double round = NAN;
    for (const Link *link = links; link < end; link++)
        round = fmin(round, link->seconds);
    for (const Link *link = links; link < end; link++)
        round = fmax(round, link->latency_seconds); // it waits for the furthest neighbour
    double left = draft->parts->exchange.value * draft->setup->fuse - round;
    for (const Link *link = links; link < end; link++)
        left -= fmax(0, link->seconds - round);
    return sends > 2 * AXES && (sends - 2 * AXES) * fmin(left / sends, round) > (AXES - 1) * round;
}

// The remedies for both launches and messages that are too many for their size.
static void suggest_fewer_operations(Draft *draft) {
    if (*draft->setup->resident)
        draft_add(draft, " These boxes fit on the chip, where one kernel takes many steps: try %s.",
                  draft->setup->resident);
    int sends = 0;
    for (const RankEvidence *rank = draft->ranks; rank < draft->ranks + draft->rank_count; rank++)
        if (axes_would_pay(draft, rank))
            sends = (int)larger(sends, separate_sends(draft->setup, rank));
    if (sends)
        draft_add(draft, " A rank makes up to %d sends: exchange=axes needs at most %d.", sends,
                  2 * AXES);
}

// An emulated link needs the host, and ipc sends through MPI only what it cannot reach.
static bool ipc_could_help(const Draft *draft) {
    return draft->setup->backend == BACKEND_CUDA && draft->summary->mpi_messages &&
           !draft->summary->emulated &&
           !transport_has(draft->setup->transport, TRANSPORT_IS_DIRECT);
}

static const char *launch_advice(const Draft *draft) {
    const RunSetup *setup = draft->setup;
    if (ipc_could_help(draft))
        return draft->summary->hosts > 1
                   ? ", or take the host out of the step with transport=nccl or nvshmem"
                   : ", or take the host out of the step with transport=ipc";
    if (setup->backend == BACKEND_CPU || setup->for_library || draft->summary->mpi_messages ||
        setup->fewer_reductions)
        return "";
    if (!setup->graphs)
        return ", or try graph=on";
    return setup->fuse == 1 && setup->most_fuse > 1 ? ", or try fuse" : "";
}

void find_launch_bound(Draft *draft) {
    const double launch = draft->summary->launch_seconds;
    const double compute = draft->parts->compute.value * draft->setup->fuse;
    const double step = draft->parts->step.value * draft->setup->fuse;
    double operations = NAN;
    for (int rank = 0; rank < draft->rank_count; rank++)
        operations = fmax(operations, draft->ranks[rank].together.operations);
    if (draft->setup->schedule == SCHEDULE_RESIDENT ||
        !(compute < LAUNCHES_IN_SHORT_BULK * launch ||
          operations * launch > LAUNCH_SHARE_OF_STEP * step))
        return;
    draft_add(draft,
              "Starting work rivals doing it: a kernel with nothing to do costs %s, %s has %.0f "
              "%s, and all its computing takes %s. Give each rank a larger box%s.",
              prose_seconds(launch).text, draft->setup->fuse > 1 ? "a fused step" : "a step",
              operations, operations == 1 ? "kernel" : "kernels and copies",
              prose_seconds(compute).text, launch_advice(draft));
    suggest_fewer_operations(draft);
}

void find_exchange_bound(Draft *draft) {
    const RunSetup *setup = draft->setup;
    const Estimate compute = draft->parts->compute, exchange = draft->parts->exchange;
    if (!draft->summary->message_bytes || setup->schedule == SCHEDULE_RESIDENT ||
        !(exchange.value - exchange.noise > LONG_EXCHANGE * (compute.value + compute.noise)))
        return;
    draft_add(draft,
              "The exchange (%s a step) is longer than the computing (%s), so even full overlap "
              "hides only part of it. Give each rank a larger box",
              prose_seconds(exchange.value).text, prose_seconds(compute.value).text);
    if (setup->fuse < setup->most_fuse && !setup->for_library)
        draft_add(draft, ", or pay the latency less often with fuse=%d", setup->most_fuse);
    if (ipc_could_help(draft))
        draft_add(draft, ", or keep messages on the GPUs with transport=ipc");
    draft_add(draft, ".");
    suggest_fewer_operations(draft);
}

// By their cells, the coarse levels should take a seventh of the finest one's time. The rest is
// latency: of messages, of the gather, and of kernels too small to fill the device.
void find_coarse_levels_bound(Draft *draft) {
    const LevelFigures *levels = draft->results->levels;
    double coarse = 0, exchanges = 0;
    for (int level = 1; level < draft->results->level_count; level++) {
        coarse += levels[level].compute_seconds + levels[level].exchange_seconds;
        exchanges += levels[level].exchange_seconds;
    }
    const double step = draft->parts->step.value;
    if (!(coarse - levels->compute_seconds / 7 > COARSE_SHARE_OF_STEP * step))
        return;
    draft_add(draft,
              "Multigrid's coarse levels bound the solve: they have a seventh of the cells, but "
              "take %s alone, in an iteration of %s. %s of that is their exchanges, and more ranks "
              "will not shorten it. Give each rank a larger box.",
              prose_seconds(coarse).text, prose_seconds(step).text, prose_seconds(exchanges).text);
}

// By what they add, since the stencil or the exchange may hide a pipelined reduction.
void find_reduction_bound(Draft *draft) {
    const Estimate compute = draft->parts->compute, reducing = draft->parts->reducing;
    const double added = reducing.value - compute.value;
    // Waiting for a slow rank or for a core also adds time, so the reductions must be slow alone
    // too. If the exchange alone takes as long as the step, they are not what bounds it.
    const double least = REDUCTION_SHARE_OF_STEP * draft->parts->step.value;
    if (!(added - reducing.noise - compute.noise > least &&
          draft->summary->reduction_seconds > least &&
          draft->parts->step.value - draft->parts->exchange.value > least))
        return;
    draft_add(draft,
              "Global reductions bound the step: they add %s to the computing (%s), in a step of "
              "%s. %s",
              prose_seconds(added).text, prose_seconds(compute.value).text,
              prose_seconds(draft->parts->step.value).text, draft->setup->fewer_reductions);
}

void find_device_mpi_slow(Draft *draft) {
    const Summary *summary = draft->summary;
    const double ratio = summary->trial_mpi_seconds / summary->trial_staged_seconds;
    if (draft->setup->backend != BACKEND_CUDA ||
        transport_has(draft->setup->transport, TRANSPORT_NEEDS_CUDA_AWARE) ||
        !(ratio > SLOWER_THAN_STAGING))
        return;
    draft_add(draft,
              "Handing MPI device buffers took %s a step, %.1f times as long as staging them "
              "through the host (%s), so staging was used. Check that MPI has a GPU path (Open "
              "MPI: --mca pml ucx), or try transport=ipc.",
              prose_seconds(summary->trial_mpi_seconds).text, ratio,
              prose_seconds(summary->trial_staged_seconds).text);
}

// The messages never leave the memory that the bulk kernel works in, and it is their bytes that
// take the time. Packing and unpacking cost several times a plain copy, so a twentieth is a large
// share.
static bool exchange_is_memory_traffic(const Draft *draft) {
    const Summary *summary = draft->summary;
    const double copying =
        2.0 * (double)summary->message_bytes * summary->ranks / (1e9 * summary->copy_bandwidth_gbs);
    return !summary->network_bytes && !summary->emulated &&
           copying > draft->parts->exchange.value * draft->setup->fuse / 20 &&
           (draft->setup->backend == BACKEND_CPU ||
            (summary->gpus == 1 && !transport_has(draft->setup->transport, TRANSPORT_STAGES)));
}

void find_serial_schedule(Draft *draft) {
    const PartTimes *parts = draft->parts;
    const Estimate step = parts->step, overlapped = parts->other_schedule;
    const double gain = step.value - overlapped.value, worth = WORTHWHILE_GAIN * step.value;
    if (draft->setup->schedule != SCHEDULE_SERIAL || !draft->summary->message_bytes ||
        !any_box_has_interior(draft) ||
        !(hideable_seconds(parts->compute.value, parts->exchange.value, parts->cover) > worth))
        return;
    draft_add(draft,
              "The exchange and the bulk kernel run one after the other, in %s a step. With "
              "schedule=overlap%s they took %s",
              prose_seconds(step.value).text, draft->setup->sweeps_whole ? " shell=on" : "",
              prose_seconds(overlapped.value).text);
    if (fabs(gain - worth) <= step.noise + overlapped.noise)
        draft_add(draft, ", but the timings are too noisy to choose.");
    else if (gain > worth)
        draft_add(draft, ", so use that.");
    else if (draft->setup->priority != PRIORITY_HIGH)
        draft_add(draft, ", but without priority=high, which overlap needs.");
    else if (exchange_is_memory_traffic(draft))
        draft_add(draft, ": this exchange is memory traffic, which competes with the bulk kernel "
                         "and cannot be hidden.");
    else
        draft_add(draft, ", which is no real gain; a run with it can say why.");
}

void find_nothing_to_overlap(Draft *draft) {
    if (!draft->summary->message_bytes)
        draft_add(draft, "No message is sent. To see an exchange, start more ranks, or "
                         "use loopback=on with a periodic boundary.");
    else if (draft->parts->exchange.value < NEGLIGIBLE_EXCHANGE * draft->parts->compute.value)
        draft_add(draft,
                  "The exchange (%s a step) is under 1%% of the computing (%s), so overlap has "
                  "little to gain. To study it, use smaller boxes or link_latency_us.",
                  prose_seconds(draft->parts->exchange.value).text,
                  prose_seconds(draft->parts->compute.value).text);
}
