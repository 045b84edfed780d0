// Findings about where the ranks run and the MPI that they run on.
#include "analysis/draft.h"

#include <math.h>

static const double SLOWER_THAN_STAGING = 1.25, BUSY_CORES = 0.1;

void find_time_slicing(Draft *draft) {
    int most = 0;
    for (int rank = 0; rank < draft->ranks; rank++) {
        const RankInfo *info = &draft->evidence->ranks[rank].info;
        draft->named[rank] = info->gpu_ranks > 1 && !info->gpu.under_mps;
        if (draft->named[rank] && info->gpu_ranks > most)
            most = info->gpu_ranks;
    }
    if (!most)
        return;
    draft_add(draft, "Up to %d ranks share a GPU without MPS (", most);
    draft_list_named(draft);
    draft_add(draft, "), so it runs one of them at a time and a message waits for its "
                     "receiver's turn. Run under scripts/with-mps, or one rank per GPU.");
    draft_submit(draft, "gpu_time_sliced");
}

void find_oversubscription(Draft *draft) {
    for (int rank = 0; rank < draft->ranks; rank++)
        draft->named[rank] = draft->evidence->ranks[rank].info.shares_cores;
    if (!draft_count_named(draft))
        return;
    draft_add(draft, "There are more threads than cores for ");
    draft_list_named(draft);
    draft_add(draft, ", so these times include waiting for a core. Start fewer ranks, lower "
                     "OMP_NUM_THREADS, or check the launcher's binding.");
    draft_submit(draft, "cores_oversubscribed");
}

// Where the job's own threads outnumber the cores, they are the other work.
void find_other_work(Draft *draft) {
    double most = 0;
    for (int rank = 0; rank < draft->ranks; rank++) {
        const RankEvidence *evidence = &draft->evidence->ranks[rank];
        draft->named[rank] = evidence->queued_share > BUSY_CORES && !evidence->info.shares_cores;
        most = fmax(most, draft->named[rank] ? evidence->queued_share : 0);
    }
    if (!draft_count_named(draft))
        return;
    draft_add(draft, "Other work took the cores of ");
    draft_list_named(draft);
    draft_add(draft,
              " for up to %.0f%% of the analysis, so these times say little about the hardware. "
              "Run again on idle hosts.",
              100 * most);
    draft_submit(draft, "other_work");
}

void find_slow_device_mpi(Draft *draft) {
    const Summary *summary = draft->evidence->summary;
    const double ratio = summary->trial_mpi_seconds / summary->trial_staged_seconds;
    if (draft->evidence->setup->backend != BACKEND_CUDA ||
        transport_has(draft->evidence->setup->transport, TRANSPORT_NEEDS_CUDA_AWARE) ||
        !(ratio > SLOWER_THAN_STAGING))
        return;
    draft_add(draft,
              "Handing MPI device buffers took %s a step, %.1f times as long as staging them "
              "through the host (%s), so staging was used. Check that MPI has a GPU path (Open "
              "MPI: --mca pml ucx), or try transport=ipc.",
              prose_seconds(summary->trial_mpi_seconds).text, ratio,
              prose_seconds(summary->trial_staged_seconds).text);
    draft_submit(draft, "device_mpi_slow");
}
