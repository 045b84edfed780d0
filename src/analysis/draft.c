#include "analysis/draft.h"

enum { MOST_RUNS_LISTED = 4 };

const RankEvidence *draft_first_named(const Draft *draft) {
    for (int rank = 0; rank < draft->rank_count; rank++)
        if (draft->named[rank])
            return &draft->ranks[rank];
    return NULL;
}

int draft_count_named(const Draft *draft) {
    int count = 0;
    for (int rank = 0; rank < draft->rank_count; rank++)
        count += draft->named[rank];
    return count;
}

Prose draft_list_named(const Draft *draft) {
    const RankEvidence *ranks = draft->ranks;
    Prose list = {0};
    int unlisted = draft_count_named(draft), runs = 0;
    for (int rank = 0; rank < draft->rank_count && runs < MOST_RUNS_LISTED; rank++) {
        if (!draft->named[rank])
            continue;
        const int first = rank;
        while (rank + 1 < draft->rank_count && draft->named[rank + 1] &&
               ranks[rank + 1].host == ranks[first].host)
            rank++;
        prose_add(&list, "%s", runs++ ? ", " : "");
        if (rank == first)
            prose_add(&list, "rank %d on %s", rank, ranks[rank].info.host);
        else
            prose_add(&list, "ranks %d-%d on %s", first, rank, ranks[rank].info.host);
        unlisted -= rank - first + 1;
    }
    if (unlisted)
        prose_add(&list, " and %s more", text_count(unlisted).text);
    return list;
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
