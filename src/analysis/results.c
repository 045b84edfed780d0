#include "analysis/results.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *phase_name(Phase phase) {
    static const char *const names[PHASES] = {"boundary", "copy_out", "message_wait",
                                              "copy_in",  "unpack",   "bulk"};
    return names[phase];
}

const char *verification_name(Verification verification) {
    static const char *const names[] = {"skipped", "passed", "failed"};
    return names[verification];
}

Results *results_create(void) {
    Results *results = allocate(1, sizeof *results);
    results->summary = (Summary){
        .seconds_per_step = NAN,
        .gcells_per_s = NAN,
        .effective_bandwidth_gbs = NAN,
        .copy_bandwidth_gbs = NAN,
        .compute_seconds = NAN,
        .exchange_seconds = NAN,
        .serial_seconds = NAN,
        .exposed_seconds = NAN,
        .hidden = NAN,
        .hidden_uncertainty = NAN,
        .exposed_uncertainty = NAN,
        .launch_seconds = NAN,
        .trial_mpi_seconds = NAN,
        .trial_staged_seconds = NAN,
        .closed_form_error = NAN,
        .closed_form_tolerance = NAN,
    };
    for (int phase = 0; phase < PHASES; phase++)
        results->phases[phase] = (PhaseSpread){NAN, NAN, NAN, -1};
    results->steps_per_sample = 1;
    results->compute_seconds = results->copy_bandwidth_gbs = NAN;

    const Estimate unknown = {NAN, NAN};
    const Milestones unseen = {NAN, NAN, NAN, NAN, NAN};
    results->notes = (PassNotes){unknown, unknown, unknown, NAN, unseen, unseen};
    return results;
}

void results_free(Results *results) {
    if (!results)
        return;
    results_clear_findings(results);
    for (int phase = 0; phase < PHASES; phase++)
        free(results->phase_seconds[phase]);
    free(results->spans);
    free(results);
}

void results_clear_findings(Results *results) {
    for (int i = 0; i < results->finding_count; i++) {
        free(results->findings[i].ranks);
        free(results->findings[i].hosts);
    }
    free(results->findings);
    results->findings = NULL;
    results->finding_count = 0;
}

Finding *results_add_finding(Results *results, int rank_count) {
    const size_t count = (size_t)results->finding_count++;
    Finding *findings = allocate(count + 1, sizeof *findings);
    if (count)
        memcpy(findings, results->findings, count * sizeof *findings);
    free(results->findings);
    results->findings = findings;

    Finding *finding = &findings[count];
    finding->rank_count = rank_count;
    finding->ranks = allocate((size_t)rank_count, sizeof *finding->ranks);
    finding->hosts = allocate((size_t)rank_count, sizeof *finding->hosts);
    return finding;
}

static SummaryEntry integer_entry(const char *key, int64_t value) {
    return (SummaryEntry){.key = key, .kind = VALUE_INTEGER, .integer = value};
}

static SummaryEntry flag_entry(const char *key, bool value) {
    return (SummaryEntry){.key = key, .kind = VALUE_INTEGER, .flag = true, .integer = value};
}

static SummaryEntry real_entry(const char *key, double value) {
    if (!isfinite(value))
        return (SummaryEntry){.key = key, .kind = VALUE_ABSENT, .real = NAN};
    return (SummaryEntry){.key = key, .kind = VALUE_REAL, .real = value};
}

static SummaryEntry text_entry(const char *key, const char *value) {
    if (!value[0])
        return real_entry(key, NAN);
    SummaryEntry entry = {.key = key, .kind = VALUE_TEXT};
    snprintf(entry.text, sizeof entry.text, "%s", value);
    return entry;
}

// A member's name is its key.
#define ENTRY(kind, member) kind##_entry(#member, summary->member)

int summary_entries(const Summary *summary, SummaryEntry entries[MAX_SUMMARY_ENTRIES]) {
    char checksum[17];
    snprintf(checksum, sizeof checksum, "%016" PRIx64, summary->checksum);
    const SummaryEntry all[] = {
        ENTRY(integer, ranks),
        ENTRY(integer, step),
        ENTRY(real, seconds_per_step),
        ENTRY(real, gcells_per_s),
        ENTRY(real, effective_bandwidth_gbs),
        ENTRY(real, copy_bandwidth_gbs),
        ENTRY(integer, message_bytes),
        text_entry("checksum", checksum),
        text_entry("verification", verification_name(summary->verification)),
        ENTRY(real, compute_seconds),
        ENTRY(real, exchange_seconds),
        ENTRY(real, serial_seconds),
        ENTRY(real, exposed_seconds),
        ENTRY(real, exposed_uncertainty),
        ENTRY(real, hidden),
        ENTRY(real, hidden_uncertainty),
        ENTRY(real, launch_seconds),
        ENTRY(integer, first_step),
        ENTRY(text, stopped_by),
        ENTRY(flag, emulated),
        ENTRY(flag, one_pass),
        ENTRY(integer, hosts),
        ENTRY(integer, gpus),
        ENTRY(integer, ranks_per_gpu),
        ENTRY(flag, mps),
        ENTRY(flag, shares_cores),
        ENTRY(integer, direct_messages),
        ENTRY(integer, mpi_messages),
        ENTRY(real, trial_mpi_seconds),
        ENTRY(real, trial_staged_seconds),
        ENTRY(integer, memory_bytes),
        ENTRY(real, closed_form_error),
        ENTRY(real, closed_form_tolerance),
    };
    _Static_assert(sizeof all <= MAX_SUMMARY_ENTRIES * sizeof *all, "too many summary keys");
    memcpy(entries, all, sizeof all);
    return (int)(sizeof all / sizeof *all);
}
