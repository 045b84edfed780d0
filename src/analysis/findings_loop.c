// Findings about the timed loop as a whole, and about how far its figures can be trusted.
#include "analysis/draft.h"
#include "analysis/statistics.h"

static const double STALL_SECONDS = 0.5, STALL_TIMES_MEDIAN = 10;
static const double JITTER_P99 = 2, JITTER_MEAN = 1.1;
enum { JITTER_LEAST_SPANS = 100 }; // with fewer, one pause would set the 99th percentile

void find_cut_short(Draft *draft) {
    const char *phases = draft->results->shortened;
    if (phases && *phases)
        draft_add(draft,
                  "To leave time for steps, time_limit cut short: %s. Figures that were not "
                  "measured are left out; raise the limit to get them.",
                  phases);
}

// Every rank's step is long when one stalls. The cause is the rank that did not poll, or else the
// one that lost contact with the rest.
static void add_cause_of_stall(Draft *draft, double seconds) {
    for (int rank = 0; rank < draft->rank_count; rank++)
        draft->named[rank] = draft->ranks[rank].stall.absent_seconds > seconds / 2;
    const bool absent = draft_count_named(draft);
    for (int rank = 0; !absent && rank < draft->rank_count; rank++)
        draft->named[rank] = draft->ranks[rank].stall.cut_off_seconds > seconds / 4;
    if (!draft_count_named(draft)) {
        draft_add(draft, "Every rank was waiting, so the evidence does not say where");
        return;
    }
    draft_add(draft, "%s %s", absent ? "What stood still was" : "Contact was lost with",
              draft_list_named(draft).text);
    if (!absent && draft_count_named(draft) == draft->rank_count)
        draft_add(draft, "; the evidence cannot say which side was at fault");
}

static const Stall *longest_span(const Draft *draft) {
    const Stall *worst = &draft->ranks[0].stall;
    for (int rank = 1; rank < draft->rank_count; rank++)
        if (draft->ranks[rank].stall.seconds > worst->seconds)
            worst = &draft->ranks[rank].stall;
    return worst;
}

void find_stall(Draft *draft) {
    const Summary *summary = draft->summary;
    const Stall *worst = longest_span(draft);
    const double usual = summary->step_p50_seconds * (double)worst->steps;
    if (!(worst->seconds > STALL_TIMES_MEDIAN * usual && worst->seconds > STALL_SECONDS))
        return;
    draft_add(draft, "The job stalled for %s at step %s. ",
              prose_seconds(worst->seconds - usual).text, text_count(worst->step).text);
    add_cause_of_stall(draft, worst->seconds - usual);
    draft_add(draft, ". The mean step (%s) includes the stall; the median is %s.",
              prose_seconds(summary->seconds_per_step).text,
              prose_seconds(summary->step_p50_seconds).text);
}

void find_jitter(Draft *draft) {
    const Summary *summary = draft->summary;
    // One pause is not jitter, so the longest span does not count towards the cost.
    const Stall *worst = longest_span(draft);
    const double steps = (double)(summary->step - summary->first_step);
    const double mean_of_rest =
        (summary->seconds_per_step * steps - worst->seconds) / (steps - (double)worst->steps);
    if (worst->spans < JITTER_LEAST_SPANS || already_found(draft, "stall") ||
        !(summary->step_p99_seconds > JITTER_P99 * summary->step_p50_seconds) ||
        !(mean_of_rest > JITTER_MEAN * summary->step_p50_seconds))
        return;
    draft_add(
        draft,
        "Steps vary: the median takes %s, but one in a hundred takes %s or more, and the mean "
        "is %.0f%% above the median. Look for other work on the hosts or the network.",
        prose_seconds(summary->step_p50_seconds).text,
        prose_seconds(summary->step_p99_seconds).text,
        100 * (summary->seconds_per_step / summary->step_p50_seconds - 1));
}

void find_noisy_timings(Draft *draft) {
    const Summary *summary = draft->summary;
    if (draft->setup->for_library || already_found(draft, "fuse_cut_short") ||
        !statistics_contradict(summary))
        return;
    draft_add(draft,
              "The step is %s longer than its computing, yet the exchange alone takes only %s. The "
              "machine's speed changed between the timings, so the overlap figures are noise. Run "
              "again on idle hosts, or with more steps.",
              prose_seconds(summary->exposed_seconds).text,
              prose_seconds(summary->exchange_seconds).text);
}

void find_fuse_cut_short(Draft *draft) {
    const Summary *summary = draft->summary;
    const int fuse = draft->setup->fuse;
    const int64_t made = draft->results->exchanges,
                  needed = divide_up(summary->step - summary->first_step, fuse);
    if (results_fuse_cut_short(draft->results, fuse))
        draft_add(
            draft,
            "Each snapshot ends a group of fused steps, so the run made %s where fuse=%d needs "
            "%s. Make snapshot_every a multiple of fuse.",
            prose_plural(made, "exchange").text, fuse, text_count(needed).text);
}
