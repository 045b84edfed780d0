// Summarises a made-up row in which a corrupted and a slow pair follow more suspects than the list
// holds. Prints how many of each verdict were listed.
#include "analysis/pairs.h"

#include <stdio.h>

enum { MEMBERS = MOST_NAMED_PAIRS + 3 };

int main(void) {
    static Pair row[MEMBERS];
    static int rank_of[MEMBERS];
    MPI_CHECK(MPI_Init(NULL, NULL));
    const Machine machine = {comm_wrap(MPI_COMM_SELF), .host_of_rank = rank_of};
    for (int peer = 0; peer < MEMBERS; peer++)
        row[peer] = (Pair){.latency = 1e-6, .seconds = 2, .usual = 1};
    row[MEMBERS - 2].timings_alone = TIMINGS_ALONE;
    row[MEMBERS - 1].wrong = true;
    const Pairs pairs = {&machine, .league = {{machine.comm, MEMBERS, rank_of, row}}};
    PairsSummary summary = pairs_summarise(&pairs, 1);
    int listed[PAIR_WRONG + 1] = {0};
    for (int i = 0; i < summary.named_count; i++)
        listed[pair_verdict(&summary.named[i].pair)]++;
    printf("%d %d %d\n", listed[PAIR_WRONG], listed[PAIR_SLOW], listed[PAIR_SUSPECT]);
    pairs_summary_free(&summary);
    MPI_CHECK(MPI_Finalize());
    return 0;
}
