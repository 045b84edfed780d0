// Summarises a made-up row in which a corrupted and a slow pair follow more suspects than the list
// holds. Prints the listed verdicts.
#include "analysis/pairs.h"

#include <stdio.h>

enum { MEMBERS = MOST_NAMED_PAIRS + 3 };

int main(void) {
    static Pair row[MEMBERS];
    static int rank_of[MEMBERS];
    MPI_CHECK(MPI_Init(NULL, NULL));
    const Machine machine = {comm_wrap(MPI_COMM_SELF), .host_of_rank = rank_of};
    for (int peer = 0; peer < MEMBERS; peer++)
        row[peer] = (Pair){.latency = 1e-6, .seconds = peer < MEMBERS - 2 ? 3 : 2, .usual = 1};
    row[MEMBERS - 2].timings_alone = TIMINGS_ALONE;
    row[MEMBERS - 1].wrong = true;
    const Pairs pairs = {&machine, .league = {{machine.comm, MEMBERS, rank_of, row}}};
    PairsSummary summary = pairs_summarise(&pairs, 1);
    for (int i = 0; i < summary.named_count; i++)
        printf("%d", pair_verdict(&summary.named[i].pair));
    pairs_summary_free(&summary);
    MPI_CHECK(MPI_Finalize());
    return 0;
}
