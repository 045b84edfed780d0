#include "analysis/findings_internal.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_RUNS_LISTED = 4 };

// A rule may stay silent where an earlier one has explained what it sees.
static void (*const RULES[])(Inquiry *) = {
    find_time_slicing,   find_oversubscription, find_slow_ranks,      find_slow_links,
    find_load_imbalance, find_boundary_queued,  find_late_messages,   find_launch_bound,
    find_long_exchange,  find_slow_device_mpi,  find_serial_schedule, find_nothing_to_overlap,
};

void findings_draw(const Evidence *evidence, Results *results) {
    const int ranks = evidence->summary->ranks;
    bool *named = allocate((size_t)ranks, sizeof *named);
    results_clear_findings(results);
    for (size_t i = 0; i < sizeof RULES / sizeof *RULES; i++) {
        memset(named, 0, (size_t)ranks * sizeof *named);
        Inquiry inquiry = {
            .evidence = evidence, .results = results, .ranks = ranks, .named = named};
        RULES[i](&inquiry);
    }
    free(named);
}

int findings_count_named(const Inquiry *inquiry) {
    int count = 0;
    for (int rank = 0; rank < inquiry->ranks; rank++)
        count += inquiry->named[rank];
    return count;
}

void findings_list_named(Inquiry *inquiry) {
    const RankEvidence *ranks = inquiry->evidence->ranks;
    int unlisted = findings_count_named(inquiry), runs = 0;
    for (int rank = 0; rank < inquiry->ranks && runs < MOST_RUNS_LISTED; rank++) {
        if (!inquiry->named[rank])
            continue;
        const int first = rank;
        while (rank + 1 < inquiry->ranks && inquiry->named[rank + 1] &&
               ranks[rank + 1].host == ranks[first].host)
            rank++;
        prose_add(&inquiry->prose, "%s", runs++ ? ", " : "");
        if (rank == first)
            prose_add(&inquiry->prose, "rank %d on %s", rank, ranks[rank].seat.host);
        else
            prose_add(&inquiry->prose, "ranks %d-%d on %s", first, rank, ranks[rank].seat.host);
        unlisted -= rank - first + 1;
    }
    if (unlisted)
        prose_add(&inquiry->prose, " and %s more", text_count(unlisted).text);
}

void findings_file(Inquiry *inquiry, const char *code) {
    Finding *finding = results_add_finding(inquiry->results, findings_count_named(inquiry));
    snprintf(finding->code, sizeof finding->code, "%s", code);
    snprintf(finding->text, sizeof finding->text, "%s", inquiry->prose.text);
    int count = 0;
    for (int rank = 0; rank < inquiry->ranks; rank++) {
        if (!inquiry->named[rank])
            continue;
        finding->ranks[count] = rank;
        memcpy(finding->hosts[count++], inquiry->evidence->ranks[rank].seat.host, HOST_BYTES);
    }
}

bool findings_have(const Inquiry *inquiry, const char *code) {
    for (int i = 0; i < inquiry->results->finding_count; i++)
        if (strcmp(inquiry->results->findings[i].code, code) == 0)
            return true;
    return false;
}

bool findings_take_turns(const Inquiry *inquiry) {
    return findings_have(inquiry, "gpu_time_sliced") ||
           findings_have(inquiry, "cores_oversubscribed");
}
