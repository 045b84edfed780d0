#include "device/machine.h"

#include "device/sysfs.h"
#include "util/text.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

Machine machine_create(MPI_Comm ranks) {
    Machine machine = {.comm = comm_duplicate(ranks),
                       .backend = BACKEND_CPU,
                       .has_priorities = true}; // the CPU's lanes have them
    const Comm *comm = &machine.comm;
    MPI_Comm host = MPI_COMM_NULL;
    MPI_CHECK(
        MPI_Comm_split_type(comm->mpi, MPI_COMM_TYPE_SHARED, comm->rank, MPI_INFO_NULL, &host));
    machine.host_comm = comm_wrap(host);
    machine.own.processor = comm->rank;
    machine.own.local_rank = machine.host_comm.rank;
    machine.own.local_ranks = machine.host_comm.ranks;
    text_show(machine.own.host, HOST_BYTES, comm->host);

    // Hosts are numbered in the order of their first ranks.
    int first_rank = comm->rank;
    comm_broadcast(&machine.host_comm, 0, &first_rank, sizeof first_rank);
    int *number = machine.host_of_rank = comm_gather(comm, &first_rank, sizeof first_rank);
    for (int rank = 0; rank < comm->ranks; rank++)
        number[rank] = number[rank] == rank ? machine.hosts++ : number[number[rank]];
    return machine;
}

// Each rank may see other GPUs under the same index, so GPUs are told apart by UUID.
void machine_use_gpu(Machine *machine, int index) {
    const Comm *comm = &machine->comm;
    RankInfo *own = &machine->own;
    own->gpu = cuda_gpu_select(index);
    RankInfo *on_host = comm_gather(&machine->host_comm, own, sizeof *own);
    for (int rank = own->local_ranks - 1; rank >= 0; rank--) {
        if (strcmp(on_host[rank].gpu.uuid, own->gpu.uuid) == 0) {
            own->gpu_ranks++;
            machine->first_on_gpu = rank;
        }
    }
    own->processor = on_host[machine->first_on_gpu].processor;
    free(on_host);
    machine->backend = BACKEND_CUDA;
    machine->gpus = (int)comm_sum_count(comm, machine->first_on_gpu == own->local_rank);
    machine->ranks_per_gpu = (int)comm_max_count(comm, own->gpu_ranks);
    machine->mps = comm_any(comm, own->gpu.under_mps);
    machine->mps_unknown = comm_any(comm, own->gpu.mps_unknown);
    machine->time_sliced = comm_any(comm, own->gpu_ranks > 1 && !own->gpu.under_mps);
    machine->has_priorities = !comm_any(comm, !own->gpu.has_priorities);
}

void machine_share_cores(Machine *machine, CoreClaim claim) {
    CpuSet allowed;
    if (sched_getaffinity(0, sizeof allowed, allowed.mask))
        fatal("sched_getaffinity failed: %s", strerror(errno));
    CPU_OR_S(sizeof allowed, claim.cpus.mask, claim.cpus.mask, allowed.mask);
    claim.quota = limit_cpu_quota("", &claim.quota_group);

    RankInfo *own = &machine->own;
    CoreClaim *claims = comm_gather(&machine->host_comm, &claim, sizeof claim);
    const CoreShare share = affinity_share_cores(claims, own->local_ranks, own->local_rank);
    free(claims);
    machine->cpus = claim.cpus;
    cpu_set_print(&claim.cpus, own->cpus, sizeof own->cpus);
    own->cores = cpu_set_count(&claim.cpus);
    own->threads = share.threads;
    own->shares_cores = share.shares_cores;
    machine->shares_cores = comm_any(&machine->comm, share.shares_cores);
}

void machine_free(Machine *machine) {
    free(machine->host_of_rank);
    comm_free(&machine->host_comm);
    comm_free(&machine->comm);
}

// Ranks that share a GPU have the same `first_on_gpu`. On the CPU it is 0, so it joins all that
// share cores.
double machine_busy_seconds(const Machine *machine, Interval own) {
    const bool shares = machine->backend == BACKEND_CUDA || machine->own.shares_cores;
    const int processor = shares ? machine->first_on_gpu : -1 - machine->own.local_rank;
    int *processors = comm_gather(&machine->host_comm, &processor, sizeof processor);
    Interval *on_host = comm_gather(&machine->host_comm, &own, sizeof own);
    size_t count = 0;
    for (int rank = 0; rank < machine->host_comm.ranks; rank++)
        if (processors[rank] == processor)
            on_host[count++] = on_host[rank];
    const double busy = intervals_cover(on_host, count);
    free(processors);
    free(on_host);
    return comm_max(&machine->comm, busy);
}

Device *machine_create_device(const Machine *machine, Priority priority, bool sends_messages,
                              double peer_timeout) {
    const RankInfo *own = &machine->own;
    const DeviceOptions options = {.backend = machine->backend,
                                   .priority = priority,
                                   .threads = own->threads,
                                   .shares_cores = own->shares_cores,
                                   .without_messages = !sends_messages,
                                   .time_sliced = own->gpu_ranks > 1 && !own->gpu.under_mps,
                                   .ranks_at_once = own->gpu.under_mps ? own->gpu_ranks : 1,
                                   .peer_timeout = peer_timeout};
    return (machine->backend == BACKEND_CUDA ? cuda_device_create : cpu_device_create)(&options);
}

double mps_thread_percentage(const RankInfo *own) {
    const char *text = getenv("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");
    const double percentage = text && own->gpu.under_mps ? strtod(text, NULL) : 0;
    return percentage > 0 && percentage < 100 ? percentage : 100;
}

static bool reserve_sms(const Machine *machine, Device *device, int count, Error *error) {
    if (mps_thread_percentage(&machine->own) < 100)
        return error_set(error, STATUS_BAD_INPUT,
                         "with CUDA_MPS_ACTIVE_THREAD_PERCENTAGE set, MPS may run the bulk kernel "
                         "on the reserved multiprocessors too");
    return device->reserve_sms(device, count, error);
}

bool machine_reserve_sms(const Machine *machine, Device *device, int count, Error *error) {
    return !count || comm_agree(&machine->comm, reserve_sms(machine, device, count, error), error);
}
