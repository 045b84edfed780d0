// The terminal report: plain ASCII, one screen.
#include "report/report.h"
#include "analysis/statistics.h"
#include "report/wrap.h"
#include "util/version.h"

#include <inttypes.h>
#include <math.h>

// The effective rate is a true bandwidth only with fuse=1 and work=1: fused steps move fewer bytes
// than it assumes, and `work` moves more.
static void print_against_copy(const Config *config, const Summary *summary) {
    const double share = summary->effective_bandwidth_gbs / summary->copy_bandwidth_gbs;
    const Phrase copy = prose_number(summary->copy_bandwidth_gbs);
    if (isnan(share))
        print_entry("", "copy bandwidth %s GB/s", copy.text);
    else if (config->work > 1)
        print_entry(
            "", "work=%d repeats the computing, so no share of the copy rate (%s GB/s) is given",
            config->work, copy.text);
    else if (config->fuse > 1)
        print_entry("",
                    "%.2f times the most that unfused steps could reach at copy bandwidth "
                    "(%s GB/s)",
                    share, copy.text);
    else
        print_entry("", "%s GB/s effective, %.0f%% of copy bandwidth (%s GB/s)",
                    prose_number(summary->effective_bandwidth_gbs).text, 100 * share, copy.text);
}

static void print_speed(const Config *config, const Summary *summary) {
    if (isnan(summary->seconds_per_step))
        print_entry("Speed", "no step was timed");
    else
        print_entry("Speed", "%s a step, %s GCell/s, over %s%s",
                    prose_seconds(summary->seconds_per_step).text,
                    prose_number(summary->gcells_per_s).text,
                    prose_plural(summary->step - summary->first_step, "step").text,
                    summary->emulated ? " (emulated link)" : "");
    if (!isnan(summary->copy_bandwidth_gbs))
        print_against_copy(config, summary);
    if (!isnan(summary->step_p50_seconds))
        print_entry("", "median step %s, 99th percentile %s, longest %s",
                    prose_seconds(summary->step_p50_seconds).text,
                    prose_seconds(summary->step_p99_seconds).text,
                    prose_seconds(summary->step_max_seconds).text);
    if (!isnan(summary->network_gbs))
        print_entry("Network", "the busiest host sends %s an exchange, at %s GB/s",
                    text_bytes((double)summary->network_bytes).text,
                    prose_number(summary->network_gbs).text);
}

static void print_energy(const Summary *summary) {
    if (isnan(summary->joules_per_step))
        return;
    const double watts = summary->joules_per_step / summary->seconds_per_step;
    print_entry("Energy", "%s J a step, %s nJ a cell update, %s W on %s",
                prose_number(summary->joules_per_step).text,
                prose_number(watts / summary->gcells_per_s).text, prose_number(watts).text,
                prose_plural(summary->gpus, "GPU").text);
}

static void print_exposed(const Summary *summary) {
    const char *what = !isnan(summary->reduction_seconds) ? "communication"
                       : summary->message_bytes           ? "the exchange"
                                                          : "filling the ghosts";
    const double exposed = summary->exposed_seconds, noise = summary->exposed_uncertainty;
    const double percent = 100 / summary->seconds_per_step;
    if (statistics_exposed_is_clear(summary))
        print_entry("Overlap", "exposed: %s costs %s, or %.1f%% +- %.1f%% of the step", what,
                    prose_seconds(exposed).text, percent * exposed,
                    ceil(10 * percent * noise) / 10);
    else
        print_entry("Overlap", "exposed: the cost of %s is lost in the noise (%s +- %s a step)",
                    what, prose_seconds(exposed).text, prose_seconds(noise).text);
}

static void print_hidden(const Summary *summary, double cover) {
    const double possible =
        hideable_seconds(summary->compute_seconds, summary->exchange_seconds, cover);
    const long percent = isnan(summary->hidden) ? 0 : lround(100 * summary->hidden);
    const double noise = ceil(100 * summary->hidden_uncertainty);
    if (!statistics_hidden_is_clear(summary))
        print_entry("", "hidden: cannot tell, with noise of %s against the %s there is to hide",
                    prose_seconds(summary->hidden_uncertainty * possible).text,
                    prose_seconds(possible).text);
    else if (percent > 100)
        print_entry("", "hidden: all of the %s that overlap could hide, within noise of %.0f%%",
                    prose_seconds(possible).text, noise);
    else
        print_entry("", "hidden: %ld%% +- %.0f%% of the %s that overlap could hide", percent, noise,
                    prose_seconds(possible).text);
}

static void print_overlap(const Summary *summary, double cover) {
    if (isnan(summary->compute_seconds))
        return;
    const bool timed = !isnan(summary->exposed_seconds);
    if (timed)
        print_exposed(summary);
    if (!isnan(summary->hidden_uncertainty))
        print_hidden(summary, cover);
    print_entry(
        timed ? "" : "Overlap", "compute alone %s, exchange alone %s, one after the other %s",
        prose_seconds(summary->compute_seconds).text, prose_seconds(summary->exchange_seconds).text,
        prose_seconds(summary->serial_seconds).text);
    if (!isnan(summary->reduction_seconds))
        print_entry("", "global reductions alone %s a step",
                    prose_seconds(summary->reduction_seconds).text);
}

static void print_findings(const Results *results) {
    for (int i = 0; i < results->finding_count; i++)
        print_entry(i ? "" : "Findings", "[%s] %s", results->findings[i].code,
                    results->findings[i].text);
    if (!results->finding_count)
        print_entry("Findings", isnan(results->summary.compute_seconds)
                                    ? "none; the analysis did not run"
                                    : "none");
}

static void print_checks(const Results *results) {
    static const char *const verdicts[] = {"verification skipped", "verification passed",
                                           "verification FAILED"};
    const Summary *summary = &results->summary;
    const bool halos_only =
        summary->verification == VERIFICATION_PASSED && !summary->answer_checked;
    print_entry("Checks", "%s; checksum %016" PRIx64,
                halos_only ? "only the halos were checked, not the answer"
                           : verdicts[summary->verification],
                summary->checksum);
    for (int i = 0; i < results->check_count; i++) {
        const Check *check = &results->checks[i];
        const char *verdict = !check->passed ? "FAILED" : check->counted ? "ok" : "not counted";
        print_entry("", "%s: %s", verdict, check->text);
    }
}

static void print_solution(const Config *config, const Summary *summary) {
    if (summary->converged == ANSWER_UNKNOWN)
        return;
    const bool converged = summary->converged == ANSWER_YES;
    print_entry("Solution", "%s after %s: relative residual %.2e, tolerance %g%s",
                converged ? "converged" : "NOT converged",
                prose_plural(summary->step, "iteration").text, summary->residual, config->tolerance,
                converged || summary->stopped_by || summary->verification == VERIFICATION_FAILED
                    ? ""
                    : "; raise steps to go on");
    if (!isnan(summary->rhs_mean))
        print_entry("",
                    "with shift = 0 and no dirichlet wall, f's mean of %.6g was removed, and u "
                    "has mean 0",
                    summary->rhs_mean);
}

static void print_restart_and_stop(const Config *config, const Summary *summary) {
    const bool restartable = config->output[0] && config->write_fields;
    if (summary->first_step)
        print_entry("Restart", "went on from step %s", text_count(summary->first_step).text);
    if (summary->stopped_by)
        print_entry("Stopped", "by %s at step %s%s%s", summary->stopped_by,
                    text_count(summary->step).text,
                    config_is_unlimited(config)
                        ? ""
                        : text_format(" of %s", text_count(config->steps).text).text,
                    restartable ? "; restart=auto goes on from there" : "");
}

static void print_levels(const Results *results) {
    if (results->level_count)
        printf("\n%-13s%-16s%10s%11s%10s%10s\n", "Level", "largest box", "messages", "bytes",
               "compute", "exchange");
    for (const LevelFigures *level = results->levels;
         level < results->levels + results->level_count; level++) {
        const bool timed = !isnan(level->compute_seconds + level->exchange_seconds);
        printf("%-13s%-16s%10s%11s%10s%10s\n",
               text_format("%d%s", level->level, level->whole ? ", whole" : "").text,
               text_triple(level->box).text,
               level->gathered_bytes ? "gather" : text_count(level->messages).text,
               text_bytes((double)(level->message_bytes + level->gathered_bytes)).text,
               timed ? prose_seconds(level->compute_seconds).text : "-",
               timed && level->exchange_seconds > 0 ? prose_seconds(level->exchange_seconds).text
                                                    : "-");
    }
    if (results->level_count)
        printf("(in one V-cycle, each part alone; every rank has all of a whole level)\n");
}

// Not wrapped, so that a path with blanks stays on one line.
static void print_output(const Config *config, const Results *results) {
    const Summary *summary = &results->summary;
    printf("%-*s", REPORT_INDENT, "Output");
    if (!config->output[0])
        printf("none\n");
    else if (!results->accepted)
        printf("not written, since the result is wrong\n");
    else if (results->output_kept)
        printf("%s (the earlier file, left as it was)\n", config->output);
    else
        printf("%s (%s at step %s)\n", config->output,
               config->write_fields ? "fields and timings" : "timings only",
               text_count(summary->step).text);
    if (!isnan(summary->output_gbs))
        print_entry("", "written in %s, at %s GB/s", prose_seconds(summary->output_seconds).text,
                    prose_number(summary->output_gbs).text);
    else if (!isnan(summary->output_seconds))
        print_entry("", "written in %s", prose_seconds(summary->output_seconds).text);
}

void report_print(const Config *config, const Decomposition *split, const Machine *machine,
                  const Results *results) {
    const Summary *summary = &results->summary;
    printf("%-*s%s (%s), %s\n", REPORT_INDENT, "haloapp", HALOAPP_VERSION, version_commit(),
           mpi_version());
    report_setup(config, split, machine, summary);
    printf("\n");
    print_speed(config, summary);
    print_energy(summary);
    print_overlap(summary, results->parts.cover);
    report_phases(config, results);
    print_levels(results);
    printf("\n");
    print_findings(results);
    print_checks(results);
    print_solution(config, summary);
    print_restart_and_stop(config, summary);
    print_output(config, results);
    fflush(stdout);
}
