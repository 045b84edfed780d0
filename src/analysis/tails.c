#include "analysis/tails.h"

#include <math.h>

static const double SHORTEST_SECONDS = 1e-9;

void tails_add(Tails *tails, double seconds, int64_t steps) {
    const double each = seconds / (double)steps;
    const double bin = TAIL_BINS_PER_OCTAVE * log2(fmax(each / SHORTEST_SECONDS, 1));
    tails->steps[(int)fmin(bin, TAIL_BINS - 1)] += steps;
    tails->longest = fmax(tails->longest, each);
}

double tails_quantile(const Tails *tails, double share) {
    double all = 0, within = 0;
    for (int bin = 0; bin < TAIL_BINS; bin++)
        all += (double)tails->steps[bin];
    for (int bin = 0; all > 0 && bin < TAIL_BINS; bin++) {
        within += (double)tails->steps[bin];
        if (within >= share * all)
            return fmin(SHORTEST_SECONDS * exp2((bin + 0.5) / TAIL_BINS_PER_OCTAVE),
                        tails->longest);
    }
    return NAN;
}

void tails_summarise(const Tails *own, const Comm *comm, Summary *summary) {
    Tails all = {.longest = comm_max(comm, own->longest)};
    MPI_WAIT(MPI_Iallreduce, own->steps, all.steps, TAIL_BINS, MPI_INT64_T, MPI_SUM, comm->mpi);
    summary->step_p50_seconds = tails_quantile(&all, 0.5);
    summary->step_p99_seconds = tails_quantile(&all, 0.99);
    summary->step_max_seconds = all.longest > 0 ? all.longest : NAN;
}
