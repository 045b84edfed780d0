// Findings about where the ranks run and the MPI that they run on.
#include "analysis/findings_internal.h"

static const double SLOWER_THAN_STAGING = 1.25;

void find_time_slicing(Inquiry *inquiry) {
    int most = 0;
    for (int rank = 0; rank < inquiry->ranks; rank++) {
        const Seat *seat = &inquiry->evidence->ranks[rank].seat;
        inquiry->named[rank] = seat->gpu_ranks > 1 && !seat->gpu.under_mps;
        if (inquiry->named[rank] && seat->gpu_ranks > most)
            most = seat->gpu_ranks;
    }
    if (!most)
        return;
    prose_add(&inquiry->prose, "Up to %d ranks share a GPU without MPS (", most);
    findings_list_named(inquiry);
    prose_add(&inquiry->prose, "), so it runs one of them at a time and a message waits for its "
                               "receiver's turn. Run under scripts/with-mps, or one rank per GPU.");
    findings_file(inquiry, "gpu_time_sliced");
}

void find_oversubscription(Inquiry *inquiry) {
    for (int rank = 0; rank < inquiry->ranks; rank++)
        inquiry->named[rank] = inquiry->evidence->ranks[rank].seat.shares_cores;
    if (!findings_count_named(inquiry))
        return;
    prose_add(&inquiry->prose, "There are more threads than cores for ");
    findings_list_named(inquiry);
    prose_add(&inquiry->prose,
              ", so these times include waiting for a core. Start fewer ranks, lower "
              "OMP_NUM_THREADS, or check the launcher's binding.");
    findings_file(inquiry, "cores_oversubscribed");
}

void find_slow_device_mpi(Inquiry *inquiry) {
    const Summary *summary = inquiry->evidence->summary;
    const double ratio = summary->trial_mpi_seconds / summary->trial_staged_seconds;
    if (inquiry->evidence->config->backend != BACKEND_CUDA || !(ratio > SLOWER_THAN_STAGING))
        return;
    prose_add(&inquiry->prose,
              "Handing MPI device buffers took %s a step, %.1f times as long as staging them "
              "through the host (%s), so staging was used. Check that MPI has a GPU path (Open "
              "MPI: --mca pml ucx), or try transport=ipc.",
              prose_seconds(summary->trial_mpi_seconds).text, ratio,
              prose_seconds(summary->trial_staged_seconds).text);
    findings_file(inquiry, "device_mpi_slow");
}
