// The tuning variables that the ranks have in their environments.
#include "device/machine.h"

#include "util/integers.h"
#include "util/text.h"

#include <stdio.h>
#include <stdlib.h>

// Whole names, because launchers keep keys, addresses and job numbers under the same prefixes.
// CUDA_VISIBLE_DEVICES is left out too: a scheduler sets it anew for each job.
// clang-format off
static const char *const NAMES[] = {
    "HALOAPP_NVML", "HALOAPP_SIMD",

    "OMP_NUM_THREADS", "OMP_PLACES", "OMP_PROC_BIND", "OMP_THREAD_LIMIT", "OMP_WAIT_POLICY",
    "GOMP_CPU_AFFINITY", "GOMP_SPINCOUNT",

    "CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_DEVICE_ORDER", "CUDA_FORCE_PTX_JIT", "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING", "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", "CUDA_MPS_CLIENT_PRIORITY",
    "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT",

    // Open MPI
    "OMPI_MCA_pml", "OMPI_MCA_btl", "OMPI_MCA_mtl", "OMPI_MCA_osc", "OMPI_MCA_coll", "OMPI_MCA_io",
    "OMPI_MCA_accelerator", "OMPI_MCA_smsc", "OMPI_MCA_opal_cuda_support",
    "OMPI_MCA_opal_common_ucx_tls", "OMPI_MCA_opal_common_ucx_devices",
    "OMPI_MCA_mpi_leave_pinned", "OMPI_MCA_mpi_yield_when_idle",
    "OMPI_MCA_btl_sm_eager_limit", "OMPI_MCA_btl_vader_eager_limit",
    "OMPI_MCA_btl_vader_single_copy_mechanism", "OMPI_MCA_btl_smcuda_use_cuda_ipc",
    "OMPI_MCA_btl_tcp_eager_limit", "OMPI_MCA_btl_tcp_links", "OMPI_MCA_btl_tcp_rcvbuf",
    "OMPI_MCA_btl_tcp_sndbuf", "OMPI_MCA_btl_openib_want_cuda_gdr",
    "OMPI_MCA_coll_hcoll_enable", "OMPI_MCA_coll_ucc_enable",
    "OMPI_MCA_fs_lustre_stripe_size", "OMPI_MCA_fs_lustre_stripe_width",
    "OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_rmaps_base_mapping_policy",
    "PRTE_MCA_hwloc_default_binding_policy", "PRTE_MCA_rmaps_default_mapping_policy",

    // MPICH, Cray MPICH, MVAPICH and Intel MPI
    "MPIR_CVAR_ASYNC_PROGRESS", "MPIR_CVAR_CH4_NETMOD", "MPIR_CVAR_ENABLE_GPU", "MPIR_CVAR_NOLOCAL",
    "MPICH_ASYNC_PROGRESS", "MPICH_GPU_IPC_ENABLED", "MPICH_GPU_IPC_THRESHOLD",
    "MPICH_GPU_SUPPORT_ENABLED", "MPICH_OFI_NIC_POLICY", "MPICH_RANK_REORDER_METHOD",
    "MPICH_SMP_SINGLE_COPY_MODE",
    "MV2_ENABLE_AFFINITY", "MV2_IBA_EAGER_THRESHOLD", "MV2_IBA_HCA", "MV2_USE_CUDA",
    "MV2_USE_GDRCOPY", "MV2_USE_GPUDIRECT_RDMA",
    "I_MPI_ASYNC_PROGRESS", "I_MPI_FABRICS", "I_MPI_OFFLOAD", "I_MPI_OFI_PROVIDER",
    "I_MPI_PIN_DOMAIN",

    // libfabric
    "FI_PROVIDER", "FI_CXI_DEFAULT_CQ_SIZE", "FI_CXI_RDZV_THRESHOLD", "FI_CXI_RX_MATCH_MODE",
    "FI_EFA_USE_DEVICE_RDMA", "FI_HMEM_CUDA_USE_GDRCOPY", "FI_MR_CACHE_MAX_COUNT",
    "FI_MR_CACHE_MONITOR",

    "UCX_TLS", "UCX_NET_DEVICES", "UCX_PROTO_ENABLE", "UCX_MEMTYPE_CACHE", "UCX_MAX_EAGER_RAILS",
    "UCX_MAX_RNDV_RAILS", "UCX_RNDV_FRAG_MEM_TYPE", "UCX_RNDV_FRAG_SIZE", "UCX_RNDV_SCHEME",
    "UCX_RNDV_THRESH", "UCX_ZCOPY_THRESH", "UCX_CUDA_IPC_CACHE", "UCX_IB_GPU_DIRECT_RDMA",
    "UCX_IB_PCI_RELAXED_ORDERING", "UCX_IB_SL",

    "NCCL_ALGO", "NCCL_PROTO", "NCCL_BUFFSIZE", "NCCL_CROSS_NIC", "NCCL_CUMEM_ENABLE",
    "NCCL_MAX_NCHANNELS", "NCCL_MIN_NCHANNELS", "NCCL_NCHANNELS_PER_NET_PEER", "NCCL_NET",
    "NCCL_NET_GDR_LEVEL", "NCCL_NET_GDR_READ", "NCCL_P2P_DISABLE", "NCCL_P2P_LEVEL",
    "NCCL_PXN_DISABLE", "NCCL_SHM_DISABLE", "NCCL_SOCKET_IFNAME", "NCCL_IB_DISABLE", "NCCL_IB_HCA",
    "NCCL_IB_QPS_PER_CONNECTION", "NCCL_IB_SL", "NCCL_IB_TC",

    "NVSHMEM_DISABLE_CUDA_VMM", "NVSHMEM_DISABLE_GDRCOPY", "NVSHMEM_DISABLE_P2P",
    "NVSHMEM_HCA_LIST", "NVSHMEM_IB_ENABLE_IBGDA", "NVSHMEM_REMOTE_TRANSPORT",
    "NVSHMEM_SYMMETRIC_SIZE",
};
// clang-format on

enum { VARIABLES = COUNT_OF(NAMES) };

// Ranks compare hashes, so that no value has to travel.
Setting *environment_settings(const Machine *machine, int *count) {
    const Comm *comm = &machine->comm;
    int64_t own[VARIABLES], least[VARIABLES], most[VARIABLES];
    for (int i = 0; i < VARIABLES; i++) {
        const char *value = getenv(NAMES[i]);
        own[i] = value ? (int64_t)hash_text(1, value) : 0;
    }
    MPI_WAIT(MPI_Iallreduce, own, least, VARIABLES, MPI_INT64_T, MPI_MIN, comm->mpi);
    MPI_WAIT(MPI_Iallreduce, own, most, VARIABLES, MPI_INT64_T, MPI_MAX, comm->mpi);
    int64_t(*on_host)[VARIABLES] = comm_gather(&machine->host_comm, own, sizeof own);

    Setting *settings = NULL;
    *count = 0;
    for (int i = 0; i < VARIABLES; i++) {
        const char *value = getenv(NAMES[i]);
        const bool agreed = least[i] == most[i];
        int first = 0;
        while (on_host[first][i] != own[i])
            first++;
        if (!value || (agreed ? comm->rank != 0 : first != machine->host_comm.rank))
            continue;
        settings = grow(settings, (size_t)*count, sizeof *settings);
        Setting *setting = &settings[(*count)++];
        snprintf(setting->name, sizeof setting->name, "%s", NAMES[i]);
        text_show(setting->value, sizeof setting->value, value);
        setting->rank = agreed ? -1 : comm->rank;
    }
    free((void *)on_host);
    return settings;
}
