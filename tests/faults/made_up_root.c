// With `made_up_root`, the topology comes from the folders proc and sys where the job runs.
#include "faults.h"

#include "device/sysfs.h"

WRAPPED(topology_read);

Topology WRAP(topology_read)(const char *root, const CpuSet *cpus, const char *gpu_pci) {
    return REAL(topology_read)(faults()->made_up_root ? "." : root, cpus, gpu_pci);
}
