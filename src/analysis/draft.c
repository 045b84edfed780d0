#include "analysis/draft.h"

#include <stdio.h>
#include <string.h>

enum { MOST_RUNS_LISTED = 4 };

const RankEvidence *draft_first_named(const Draft *draft) {
    for (int rank = 0; rank < draft->ranks; rank++)
        if (draft->named[rank])
            return &draft->evidence->ranks[rank];
    return NULL;
}

int draft_count_named(const Draft *draft) {
    int count = 0;
    for (int rank = 0; rank < draft->ranks; rank++)
        count += draft->named[rank];
    return count;
}

void draft_list_named(Draft *draft) {
    const RankEvidence *ranks = draft->evidence->ranks;
    int unlisted = draft_count_named(draft), runs = 0;
    for (int rank = 0; rank < draft->ranks && runs < MOST_RUNS_LISTED; rank++) {
        if (!draft->named[rank])
            continue;
        const int first = rank;
        while (rank + 1 < draft->ranks && draft->named[rank + 1] &&
               ranks[rank + 1].host == ranks[first].host)
            rank++;
        draft_add(draft, "%s", runs++ ? ", " : "");
        if (rank == first)
            draft_add(draft, "rank %d on %s", rank, ranks[rank].info.host);
        else
            draft_add(draft, "ranks %d-%d on %s", first, rank, ranks[rank].info.host);
        unlisted -= rank - first + 1;
    }
    if (unlisted)
        draft_add(draft, " and %s more", text_count(unlisted).text);
}

void draft_submit(Draft *draft, const char *code) {
    Results *results = draft->results;
    const int named = draft_count_named(draft);
    results->findings = grow(results->findings, (size_t)results->finding_count, sizeof(Finding));
    Finding *finding = &results->findings[results->finding_count++];
    *finding = (Finding){.rank_count = named,
                         .ranks = allocate((size_t)named, sizeof *finding->ranks),
                         .hosts = allocate((size_t)named, sizeof *finding->hosts)};
    snprintf(finding->code, sizeof finding->code, "%s", code);
    snprintf(finding->text, sizeof finding->text, "%s", draft->prose.text);
    int count = 0;
    for (int rank = 0; rank < draft->ranks; rank++) {
        if (!draft->named[rank])
            continue;
        finding->ranks[count] = rank;
        memcpy(finding->hosts[count++], draft->evidence->ranks[rank].info.host, HOST_BYTES);
    }
}

bool already_found(const Draft *draft, const char *code) {
    return results_have_finding(draft->results, code);
}

bool gpus_take_turns(const Draft *draft) {
    return already_found(draft, "gpu_time_sliced") || already_found(draft, "mps_unknown");
}

bool ranks_take_turns(const Draft *draft) {
    return gpus_take_turns(draft) || already_found(draft, "cores_oversubscribed");
}
