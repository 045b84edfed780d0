// Findings about where the ranks run.
#include "analysis/draft.h"

#include <math.h>

// Names the ranks that share a GPU in this way. Returns the most on one GPU, or 0 if none do.
static int name_sharers(Draft *draft, bool under_mps, bool unknown) {
    int most = 0;
    for (int rank = 0; rank < draft->rank_count; rank++) {
        const RankInfo *info = &draft->ranks[rank].info;
        draft->named[rank] = info->gpu_ranks > 1 && info->gpu.under_mps == under_mps &&
                             info->gpu.mps_unknown == unknown;
        if (draft->named[rank] && info->gpu_ranks > most)
            most = info->gpu_ranks;
    }
    return most;
}

void find_gpu_time_sliced(Draft *draft) {
    const int most = name_sharers(draft, false, false);
    if (most)
        draft_add(draft,
                  "Up to %d ranks share a GPU without MPS (%s), so it runs one of them at a time "
                  "and a message waits for its receiver's turn. Run under scripts/with-mps, or one "
                  "rank per GPU.",
                  most, draft_list_named(draft).text);
}

void find_mps_unknown(Draft *draft) {
    const int most = name_sharers(draft, false, true);
    if (most)
        draft_add(draft,
                  "Up to %d ranks share a GPU (%s), and a driver before CUDA 12.3 cannot tell "
                  "whether MPS is on. Without it, the GPU runs one of them at a time and a message "
                  "waits for its receiver's turn.",
                  most, draft_list_named(draft).text);
}

// A direct message is there once its sender has had its turn, which may be at any time in the step.
void find_gpu_shared(Draft *draft) {
    const int most = name_sharers(draft, true, false);
    if (most && draft->summary->direct_messages && !draft->summary->mpi_messages)
        draft_add(
            draft,
            "Up to %d ranks share a GPU under MPS (%s). Their kernels and messages compete for one "
            "memory, and each rank waits for the others' kernels, so little can be hidden. The "
            "step shows the cost of splitting the work; to study overlap, start one rank per GPU.",
            most, draft_list_named(draft).text);
}

void find_ipc_link_failed(Draft *draft) {
    for (int rank = 0; rank < draft->rank_count; rank++)
        draft->named[rank] = draft->ranks[rank].failed_links;
    if (draft_count_named(draft))
        draft_add(draft,
                  "Links of %s use MPI, because a neighbour's memory could not be mapped or a test "
                  "word did not arrive in it. Mapping needs ranks that share their IPC and PID "
                  "namespaces, and that may use each other's GPUs. An IOMMU or PCIe access control "
                  "(ACS) can drop writes between GPUs.",
                  draft_list_named(draft).text);
}

void find_cores_oversubscribed(Draft *draft) {
    for (int rank = 0; rank < draft->rank_count; rank++)
        draft->named[rank] = draft->ranks[rank].info.shares_cores;
    if (!draft_count_named(draft))
        return;
    draft_add(draft,
              "There are more threads than cores for %s, so these times include waiting for a "
              "core. Start fewer ranks, lower OMP_NUM_THREADS, or check the launcher's binding.",
              draft_list_named(draft).text);
    if (transport_has(draft->setup->transport, TRANSPORT_HAS_PROXY))
        draft_add(draft, " Across hosts, this transport needs a second core for each rank.");
}

// Where the job's own threads outnumber the cores, they are the other work.
void find_other_work(Draft *draft) {
    double cores = 0, gpu = 0;
    for (int rank = 0; rank < draft->rank_count; rank++) {
        const RankEvidence *own = &draft->ranks[rank];
        const double queued = own->info.shares_cores ? 0 : own->queued_share;
        draft->named[rank] = fmax(queued, own->gpu_taken_share) > BUSY_SHARE;
        cores = fmax(cores, queued);
        gpu = fmax(gpu, own->gpu_taken_share);
    }
    const char *taken = gpu <= BUSY_SHARE     ? "cores"
                        : cores <= BUSY_SHARE ? "GPU"
                                              : "cores or the GPU";
    if (draft_count_named(draft))
        draft_add(draft,
                  "Other work took the %s of %s for up to %.0f%% of the time, so these times say "
                  "little about the hardware. Run again on idle hosts.",
                  taken, draft_list_named(draft).text, 100 * fmax(cores, gpu));
}
