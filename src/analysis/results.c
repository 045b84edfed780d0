#include "analysis/results.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define UNMEASURED(type, name) .name = _Generic((type)0, double : NAN, default : (type)0),

Results *results_create(void) {
    const Estimate unknown = {NAN, NAN};
    const Milestones unseen = {NAN, NAN, NAN, NAN, NAN, NAN};
    Results *results = allocate(1, sizeof *results);
    results->summary = (Summary){FOR_EACH_SUMMARY_KEY(UNMEASURED)};
    results->summary.converged = ANSWER_UNKNOWN;
    results->parts = (PartTimes){unknown, unknown, unknown, unknown, NAN, unknown};
    for (int phase = 0; phase < PHASES; phase++)
        results->phases[phase] = (PhaseSpread){NAN, NAN, NAN, -1};
    results->own = (RankEvidence){.topology.gpu_numa_node = -1,
                                  .gpu = gpu_state_unmeasured(),
                                  .compute_seconds = NAN,
                                  .best_compute_seconds = NAN,
                                  .together = unseen,
                                  .alone = unseen};
    results->copy_bandwidth_gbs = NAN;
    results->steps_per_sample = 1;
    return results;
}

void results_free(Results *results) {
    results_clear_findings(results);
    for (int phase = 0; phase < PHASES; phase++)
        free(results->phase_seconds[phase]);
    free(results->spans);
    free(results->settings);
    free(results);
}

void results_add_check(Results *results, bool passed, bool counted, Phrase text) {
    if (results->check_count == MAX_CHECKS)
        fatal("more than %d checks", MAX_CHECKS);
    Check *check = &results->checks[results->check_count++];
    *check = (Check){.passed = passed, .counted = counted};
    snprintf(check->text, sizeof check->text, "%s", text.text);
    if (results->summary.verification != VERIFICATION_FAILED)
        results->summary.verification = passed ? VERIFICATION_PASSED : VERIFICATION_FAILED;
}

void results_clear_findings(Results *results) {
    for (int i = 0; i < results->finding_count; i++) {
        free(results->findings[i].ranks);
        free(results->findings[i].hosts);
    }
    free(results->findings);
    free(results->slow_links);
    free(results->slowness);
    results->findings = NULL;
    results->slow_links = NULL;
    results->slowness = NULL;
    results->finding_count = results->slow_link_count = 0;
}

bool results_have_finding(const Results *results, const char *code) {
    for (int i = 0; i < results->finding_count; i++)
        if (strcmp(results->findings[i].code, code) == 0)
            return true;
    return false;
}

bool results_fuse_cut_short(const Results *results, int fuse) {
    const int64_t steps = results->summary.step - results->summary.first_step;
    return 10 * results->exchanges > 11 * divide_up(steps, fuse);
}

// A hypervisor may make up a slot that is less than the link which runs through it.
bool slot_is_known(const RankEvidence *rank) {
    const PcieLink link = rank->gpu.link, slot = rank->topology.slot;
    return slot.width && slot.width >= link.width && slot.generation >= link.generation;
}

PcieLink best_pcie_link(const RankEvidence *rank) {
    const PcieLink card = rank->gpu.rating.max_link, slot = rank->topology.slot;
    return slot_is_known(rank) ? (PcieLink){(int)smaller(card.generation, slot.generation),
                                            (int)smaller(card.width, slot.width)}
                               : card;
}

static Value of_integer(int64_t value) {
    return (Value){VALUE_INTEGER, .integer = {value}};
}

static Value of_flag(bool value) {
    return (Value){VALUE_FLAG, .integer = {value}};
}

static Value of_answer(Answer value) {
    return value == ANSWER_UNKNOWN ? (Value){.kind = VALUE_ABSENT} : of_flag(value == ANSWER_YES);
}

static Value of_real(double value) {
    return (Value){isfinite(value) ? VALUE_REAL : VALUE_ABSENT, .real = value};
}

static Value of_checksum(uint64_t value) {
    return value_of_text(text_format("%016" PRIx64, value).text);
}

static Value of_verification(Verification value) {
    return value_of_text((const char *[]){"skipped", "passed", "failed"}[value]);
}

#define NAME(type, name) #name,
const char *const SUMMARY_KEYS[] = {FOR_EACH_SUMMARY_KEY(NAME) NULL};

// clang-format off
#define RETURN_IF_ASKED(type, name) \
    if (!strcmp(key, #name)) \
        return _Generic(summary->name, double: of_real, bool: of_flag, uint64_t: of_checksum, \
                        const char *: value_of_text, Verification: of_verification, \
                        Answer: of_answer, default: of_integer)(summary->name);
// clang-format on

Value summary_value(const Summary *summary, const char *key) {
    FOR_EACH_SUMMARY_KEY(RETURN_IF_ASKED)
    fatal("the summary has no key %s", key);
}
