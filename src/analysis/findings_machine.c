// Findings about where the ranks run and the MPI that they run on.
#include "analysis/draft.h"

static const double SLOWER_THAN_STAGING = 1.25;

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

void find_slow_device_mpi(Draft *draft) {
    const Summary *summary = draft->evidence->summary;
    const double ratio = summary->trial_mpi_seconds / summary->trial_staged_seconds;
    if (draft->evidence->setup->backend != BACKEND_CUDA || !(ratio > SLOWER_THAN_STAGING))
        return;
    draft_add(draft,
              "Handing MPI device buffers took %s a step, %.1f times as long as staging them "
              "through the host (%s), so staging was used. Check that MPI has a GPU path (Open "
              "MPI: --mca pml ucx), or try transport=ipc.",
              prose_seconds(summary->trial_mpi_seconds).text, ratio,
              prose_seconds(summary->trial_staged_seconds).text);
    draft_submit(draft, "device_mpi_slow");
}
