#include "analysis/results.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNMEASURED(type, name) .name = _Generic((type)0, double : NAN, default : (type)0),

Results *results_create(void) {
    const Estimate unknown = {NAN, NAN};
    const Milestones unseen = {NAN, NAN, NAN, NAN, NAN};
    Results *results = allocate(1, sizeof *results);
    results->summary = (Summary){FOR_EACH_SUMMARY_KEY(UNMEASURED)};
    results->parts = (PartTimes){unknown, unknown, unknown};
    for (int phase = 0; phase < PHASES; phase++)
        results->phases[phase] = (PhaseSpread){NAN, NAN, NAN, -1};
    results->own = (RankEvidence){
        .compute_seconds = NAN, .best_compute_seconds = NAN, .together = unseen, .alone = unseen};
    results->copy_bandwidth_gbs = NAN;
    results->steps_per_sample = 1;
    return results;
}

void results_free(Results *results) {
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

static SummaryEntry integer_entry(const char *key, int64_t value) {
    return (SummaryEntry){.key = key, .kind = VALUE_INTEGER, .integer = value};
}

static SummaryEntry flag_entry(const char *key, bool value) {
    return (SummaryEntry){.key = key, .kind = VALUE_INTEGER, .flag = true, .integer = value};
}

static SummaryEntry real_entry(const char *key, double value) {
    return (SummaryEntry){key, isfinite(value) ? VALUE_REAL : VALUE_ABSENT,
                          .real = isfinite(value) ? value : NAN};
}

static SummaryEntry text_entry(const char *key, const char *value) {
    SummaryEntry entry = {key, value ? VALUE_TEXT : VALUE_ABSENT, .real = NAN};
    snprintf(entry.text, sizeof entry.text, "%.23s", value ? value : "");
    return entry;
}

static SummaryEntry checksum_entry(const char *key, uint64_t value) {
    return text_entry(key, text_format("%016" PRIx64, value).text);
}

static SummaryEntry verification_entry(const char *key, Verification value) {
    return text_entry(key, (const char *[]){"skipped", "passed", "failed"}[value]);
}

// clang-format off
#define ENTRY(type, name) \
    _Generic(summary->name, double: real_entry, bool: flag_entry, Word: text_entry, \
             uint64_t: checksum_entry, Verification: verification_entry, \
             default: integer_entry)(#name, summary->name),
// clang-format on

int summary_entries(const Summary *summary, SummaryEntry entries[MAX_SUMMARY_ENTRIES]) {
    const SummaryEntry all[] = {FOR_EACH_SUMMARY_KEY(ENTRY)};
    _Static_assert(COUNT_OF(all) <= MAX_SUMMARY_ENTRIES, "too many summary keys");
    memcpy(entries, all, sizeof all);
    return (int)COUNT_OF(all);
}
