#include "analysis/draft.h"

#include <stdlib.h>
#include <string.h>

static void submit(const Draft *draft, const char *code) {
    Results *results = draft->results;
    const size_t named = (size_t)draft_count_named(draft);
    results->findings = grow(results->findings, (size_t)results->finding_count, sizeof(Finding));
    Finding *finding = &results->findings[results->finding_count++];
    *finding = (Finding){.ranks = allocate(named, sizeof *finding->ranks),
                         .hosts = allocate(named, sizeof *finding->hosts)};
    snprintf(finding->code, sizeof finding->code, "%s", code);
    snprintf(finding->text, sizeof finding->text, "%s", draft->prose.text);
    for (int rank = 0; rank < draft->rank_count; rank++) {
        if (!draft->named[rank])
            continue;
        finding->ranks[finding->rank_count] = rank;
        memcpy(finding->hosts[finding->rank_count++], draft->ranks[rank].info.host, HOST_BYTES);
    }
}

// Each rule gets a copy of the blank draft.
static void apply(Draft draft, void (*rule)(Draft *), const char *code) {
    draft.named = allocate((size_t)draft.rank_count, sizeof *draft.named);
    rule(&draft);
    if (draft.prose.length)
        submit(&draft, code);
    free(draft.named);
}

void findings_draw(const RunSetup *setup, const RankEvidence *ranks, Results *results) {
    const Summary *summary = &results->summary;
    const Draft blank = {setup, ranks, summary->ranks, results, summary, .parts = &results->parts};
    results_clear_findings(results);
#define APPLY_RULE(code) apply(blank, find_##code, #code);
    FOR_EACH_RULE(APPLY_RULE)
}
