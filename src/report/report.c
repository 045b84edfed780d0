// The terminal report: plain ASCII, one screen.
#include "analysis/statistics.h"
#include "report/report_parts.h"
#include "util/version.h"

#include <inttypes.h>
#include <math.h>

// Fused steps move less than a copy per step would, and `work` more: neither rate is a bandwidth.
static void print_against_copy(const Config *config, const Summary *summary) {
    Prose prose = {0};
    const double share = summary->effective_bandwidth_gbs / summary->copy_bandwidth_gbs;
    const Phrase copy = prose_number(summary->copy_bandwidth_gbs);
    if (isnan(share))
        prose_add(&prose, "copy bandwidth %s GB/s", copy.text);
    else if (config->work > 1)
        prose_add(&prose,
                  "work=%d repeats the computing, so no share of the copy rate (%s GB/s) is given",
                  config->work, copy.text);
    else if (config->fuse > 1)
        prose_add(&prose,
                  "%.2f times the most that unfused steps could reach at copy bandwidth "
                  "(%s GB/s)",
                  share, copy.text);
    else
        prose_add(&prose, "%s GB/s effective, %.0f%% of copy bandwidth (%s GB/s)",
                  prose_number(summary->effective_bandwidth_gbs).text, 100 * share, copy.text);
    report_paragraph("", &prose);
}

static void print_speed(const Config *config, const Summary *summary) {
    Prose prose = {0};
    if (isnan(summary->seconds_per_step))
        prose_add(&prose, "no step was timed");
    else
        prose_add(&prose, "%s a step, %s GCell/s, over %s%s",
                  prose_seconds(summary->seconds_per_step).text,
                  prose_number(summary->gcells_per_s).text,
                  prose_plural(summary->step - summary->first_step, "step").text,
                  summary->emulated ? " (emulated link)" : "");
    report_paragraph("Speed", &prose);
    if (!isnan(summary->copy_bandwidth_gbs))
        print_against_copy(config, summary);
}

static void add_exposed(Prose *prose, const Summary *summary) {
    const char *what = summary->message_bytes ? "the exchange" : "filling the ghosts";
    const double exposed = summary->exposed_seconds, noise = summary->exposed_uncertainty;
    const double percent = 100 / summary->seconds_per_step;
    if (statistics_exposed_is_clear(summary))
        prose_add(prose, "exposed: %s costs %s, or %.1f%% +- %.1f%% of the step", what,
                  prose_seconds(exposed).text, percent * exposed, ceil(10 * percent * noise) / 10);
    else
        prose_add(prose, "exposed: the cost of %s is lost in the noise (%s +- %s a step)", what,
                  prose_seconds(exposed).text, prose_seconds(noise).text);
}

static void add_hidden(Prose *prose, const Summary *summary) {
    const double possible = fmin(summary->compute_seconds, summary->exchange_seconds);
    const long percent = lround(100 * summary->hidden);
    const double noise = ceil(100 * summary->hidden_uncertainty);
    if (!statistics_hidden_is_clear(summary))
        prose_add(prose, "hidden: cannot tell, with noise of %s against the %s there is to hide",
                  prose_seconds(summary->hidden_uncertainty * possible).text,
                  prose_seconds(possible).text);
    else if (percent > 100)
        prose_add(prose, "hidden: all of the %s that overlap could hide, within noise of %.0f%%",
                  prose_seconds(possible).text, noise);
    else
        prose_add(prose, "hidden: %ld%% +- %.0f%% of the %s that overlap could hide", percent,
                  noise, prose_seconds(possible).text);
}

static void print_overlap(const Summary *summary) {
    Prose prose = {0};
    if (isnan(summary->compute_seconds))
        return;
    const bool timed = !isnan(summary->exposed_seconds);
    if (timed) {
        add_exposed(&prose, summary);
        report_paragraph("Overlap", &prose);
    }
    if (!isnan(summary->hidden)) {
        add_hidden(&prose, summary);
        report_paragraph("", &prose);
    }
    prose_add(&prose, "compute alone %s, exchange alone %s, one after the other %s",
              prose_seconds(summary->compute_seconds).text,
              prose_seconds(summary->exchange_seconds).text,
              prose_seconds(summary->serial_seconds).text);
    report_paragraph(timed ? "" : "Overlap", &prose);
}

static void print_findings(const Results *results) {
    Prose prose = {0};
    for (int i = 0; i < results->finding_count; i++) {
        prose_add(&prose, "[%s] %s", results->findings[i].code, results->findings[i].text);
        report_paragraph(i ? "" : "Findings", &prose);
    }
    if (results->finding_count)
        return;
    prose_add(&prose, results->phase_samples ? "none" : "none; the analysis did not run");
    report_paragraph("Findings", &prose);
}

static void print_checks(const Results *results) {
    const Summary *summary = &results->summary;
    Prose prose = {0};
    prose_add(&prose, "%s; checksum %016" PRIx64,
              summary->verification == VERIFICATION_FAILED   ? "verification FAILED"
              : summary->verification == VERIFICATION_PASSED ? "verification passed"
                                                             : "verification skipped",
              summary->checksum);
    report_paragraph("Checks", &prose);
    for (const Check *check = results->checks; check < results->checks + results->check_count;
         check++) {
        const char *verdict = !check->passed ? "FAILED" : check->counted ? "ok" : "not counted";
        prose_add(&prose, "%s: %s", verdict, check->text);
        report_paragraph("", &prose);
    }
}

static void print_progress(const Config *config, const Summary *summary) {
    Prose prose = {0};
    if (summary->first_step) {
        prose_add(&prose, "went on from step %s", text_count(summary->first_step).text);
        report_paragraph("Restart", &prose);
    }
    if (summary->stopped_by) {
        prose_add(&prose, "by %s at step %s of %s%s", summary->stopped_by,
                  text_count(summary->step).text, text_count(config->steps).text,
                  config->output[0] && config->write_fields ? "; restart=auto goes on from there"
                                                            : "");
        report_paragraph("Stopped", &prose);
    }
}

// A path is printed whole, whatever blanks it holds.
static void print_output(const Config *config, const Summary *summary) {
    printf("%-*s", REPORT_INDENT, "Output");
    if (!config->output[0])
        printf("none\n");
    else if (summary->verification == VERIFICATION_FAILED)
        printf("not written, since the result is wrong\n");
    else
        printf("%s (%s at step %s)\n", config->output,
               config->write_fields ? "fields and timings" : "timings only",
               text_count(summary->step).text);
}

void report_print(const Config *config, const Decomposition *split, const Machine *machine,
                  const Results *results) {
    const Summary *summary = &results->summary;
    printf("%-*s%s (%s), %s\n", REPORT_INDENT, "haloapp", HALOAPP_VERSION, version_commit(),
           mpi_version());
    report_setup(config, split, machine, summary);
    printf("\n");
    print_speed(config, summary);
    print_overlap(summary);
    report_phases(config, results);
    printf("\n");
    print_findings(results);
    print_checks(results);
    print_progress(config, summary);
    print_output(config, summary);
    fflush(stdout);
}
