// Findings about the state of the GPUs, and where they sit.
#include "analysis/draft.h"

static const double THROTTLED_SHARE = 0.25; // of the readings

// The nodes of one socket are 11 or 12 apart, and two sockets at least this.
enum { OTHER_SOCKET = 20 };

// Names the ranks that `has_fault` picks. Returns the first of them, or NULL.
static const RankEvidence *name_ranks(Draft *draft, bool (*has_fault)(const RankEvidence *)) {
    for (int rank = 0; rank < draft->rank_count; rank++)
        draft->named[rank] = has_fault(&draft->ranks[rank]);
    return draft_first_named(draft);
}

// Lists them, and begins a sentence with the figures of the first.
static void list_and_pick(Draft *draft, const char *fault, const RankEvidence *first) {
    draft_add(draft, "%s the GPU of %s. ", fault, draft_list_named(draft).text);
    if (draft_count_named(draft) > 1)
        draft_add(draft, "That of rank %d", (int)(first - draft->ranks));
    else
        draft_add(draft, "It");
}

static bool is_throttled(const RankEvidence *rank) {
    return rank->gpu.throttled && rank->gpu.throttled >= THROTTLED_SHARE * rank->gpu.readings;
}

void find_gpu_throttled(Draft *draft) {
    const RankEvidence *first = name_ranks(draft, is_throttled);
    if (!first)
        return;
    const GpuState *gpu = &first->gpu;
    list_and_pick(draft, "The clock was held down on", first);
    draft_add(draft, " ran at %.0f of %.0f MHz in %d of %s (%s)", gpu->throttled_clock_mhz,
              gpu->rating.max_clock_mhz, gpu->throttled,
              prose_plural(gpu->readings, "reading").text, gpu->throttle);
    if (gpu->rating.power_limit_watts < gpu->rating.default_power_limit_watts)
        draft_add(draft, ", with its power limit lowered from %.0f to %.0f W",
                  gpu->rating.default_power_limit_watts, gpu->rating.power_limit_watts);
    draft_add(draft, ". Check its cooling, power and clock settings: nvidia-smi -q -d "
                     "PERFORMANCE,TEMPERATURE,POWER.");
}

// A slot that Linux cannot see, as in a virtual machine, may simply be slower or narrower.
static bool has_degraded_link(const RankEvidence *rank) {
    const PcieLink link = rank->gpu.link, best = best_pcie_link(rank);
    return slot_is_known(rank) && link.generation && link.width &&
           (link.generation < best.generation || link.width < best.width);
}

void find_pcie_degraded(Draft *draft) {
    const RankEvidence *first = name_ranks(draft, has_degraded_link);
    if (!first)
        return;
    const PcieLink link = first->gpu.link, best = best_pcie_link(first);
    list_and_pick(draft, "The PCIe link is degraded on", first);
    draft_add(draft,
              " (%s) ran at generation %d x%d, where card and slot allow generation %d x%d. That "
              "slows whatever goes through the host or the network. Check the card's seating, its "
              "riser and the firmware's settings.",
              first->gpu.rating.pci, link.generation, link.width, best.generation, best.width);
}

static bool is_far_from_gpu(const RankEvidence *rank) {
    return rank->topology.gpu_numa_distance >= OTHER_SOCKET;
}

void find_far_from_gpu(Draft *draft) {
    const RankEvidence *first = name_ranks(draft, is_far_from_gpu);
    if (!first)
        return;
    list_and_pick(draft, "The cores are on another socket than", first);
    draft_add(draft,
              " is on NUMA node %d, and the cores on %s, so launches and copies to the host cross "
              "between sockets. Bind each rank near its GPU (see nvidia-smi topo -m), or reorder "
              "CUDA_VISIBLE_DEVICES.",
              first->topology.gpu_numa_node, first->topology.numa_nodes);
}
