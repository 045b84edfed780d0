#include "halo/transport/network.h"

#include "device/sysfs.h"
#include "util/integers.h"
#include "util/text.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static bool is_slingshot(void) {
    const CpuSet anywhere = {0};
    return !strncmp(topology_read("", &anywhere, "").network_adapter, "cxi", 3);
}

// It stays loaded, since its owner is about to load it.
static bool has_plugin(const char *file) {
    return dlopen(file, RTLD_LAZY);
}

bool network_suits_nccl(bool one_host, Error *error) {
    return one_host || !is_slingshot() || getenv("NCCL_NET") || getenv("NCCL_NET_PLUGIN") ||
           has_plugin("libnccl-net.so") ||
           error_set(error, STATUS_BAD_INPUT,
                     "on Slingshot, NCCL needs the plugin aws-ofi-nccl, or else it takes TCP; put "
                     "its libnccl-net.so on LD_LIBRARY_PATH, or set NCCL_NET=Socket to time TCP");
}

static void set_default(Defaults *defaults, const char *name, const char *value) {
    if (getenv(name))
        return;
    if (setenv(name, value, 0))
        fatal("cannot set %s", name);
    defaults->name[defaults->count++] = name;
}

// NVSHMEM's own default is ibrc, which drives only InfiniBand and RoCE, and which some builds lack.
static const char *remote_transport(void) {
    static const char *const NAMES[] = {"ibrc", "ucx", "libfabric"};
    if (is_slingshot())
        return "libfabric";
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (has_plugin(text_format("nvshmem_transport_%s.so.3", NAMES[i]).text))
            return NAMES[i];
    return NULL;
}

Defaults network_set_for_nvshmem(bool one_host, bool all_gpus_are_peers) {
    Defaults defaults = {0};
    set_default(&defaults, "NVSHMEM_DISABLE_NCCL", "1"); // these two serve collectives, and can
    set_default(&defaults, "NVSHMEM_DISABLE_NVLS", "1"); // fail to start
    const bool needs_network = !one_host || !all_gpus_are_peers;
    const char *transport = needs_network ? remote_transport() : "none";
    if (transport)
        set_default(&defaults, "NVSHMEM_REMOTE_TRANSPORT", transport);
    transport = getenv("NVSHMEM_REMOTE_TRANSPORT");
    if (transport && !strcmp(transport, "libfabric"))
        set_default(&defaults, "NVSHMEM_DISABLE_CUDA_VMM", "1"); // which that does not support
    if (one_host)
        set_default(&defaults, "NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME", "lo");
    if (!needs_network) // a thread that would spin on the rank's core
        set_default(&defaults, "NVSHMEM_DISABLE_LOCAL_ONLY_PROXY", "1");
    return defaults;
}

void network_withdraw(const Defaults *defaults) {
    for (int i = 0; i < defaults->count; i++)
        (void)unsetenv(defaults->name[i]); // fails only for a malformed name
}
