#include "device/machine.h"

#include "app/job.h"
#include "cpu/runtime/cpu_device.h"
#include "device/affinity.h"

#include <errno.h>
#include <omp.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum { HOSTS_NAMED = 4 };

void machine_select_gpu_early(void) {
    const int local_rank = seating_launcher_local_rank();
    if (local_rank < 0)
        return;
    const char *why_none = NULL;
    const int visible = cuda_gpu_count(&why_none);
    if (visible > 0)
        cuda_gpu_prefer(seating_gpu(local_rank, visible));
}

// Everyone's `own`, in rank order. The caller frees it.
static void *gather(MPI_Comm ranks, const void *own, size_t bytes) {
    int count = 0;
    MPI_CHECK(MPI_Comm_size(ranks, &count));
    void *all = allocate((size_t)count, bytes);
    MPI_CHECK(MPI_Allgather(own, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, ranks));
    return all;
}

// Hosts are numbered in the order of their first ranks.
static void number_hosts(Machine *machine, MPI_Comm host) {
    int first_rank = job_rank();
    MPI_CHECK(MPI_Bcast(&first_rank, 1, MPI_INT, 0, host));
    int *number = gather(MPI_COMM_WORLD, &first_rank, sizeof first_rank);
    for (int rank = 0; rank < job_ranks(); rank++)
        number[rank] = number[rank] == rank ? machine->hosts++ : number[number[rank]];
    machine->host_of_rank = number;
}

typedef struct {
    char host[HOST_BYTES];
    bool has_gpu;
} Sighting;

// As "a, b, c, d and 3 more".
static void name_hosts(const Machine *machine, const Sighting *sightings, bool has_gpu, char *text,
                       size_t size) {
    bool *seen = allocate((size_t)machine->hosts, sizeof *seen);
    int count = 0;
    size_t used = 0;
    for (int rank = 0; rank < job_ranks(); rank++) {
        const int host = machine->host_of_rank[rank];
        if (sightings[rank].has_gpu != has_gpu || seen[host])
            continue;
        seen[host] = true;
        if (++count <= HOSTS_NAMED)
            used += (size_t)snprintf(text + used, size - used, "%s%s", used ? ", " : "",
                                     sightings[rank].host);
    }
    if (count > HOSTS_NAMED)
        snprintf(text + used, size - used, " and %d more", count - HOSTS_NAMED);
    free(seen);
}

static bool refuse_mix(const Machine *machine, bool has_gpu, const char *why_none, Error *error) {
    Sighting own = {.has_gpu = has_gpu};
    memcpy(own.host, machine->seat.host, sizeof own.host);
    Sighting *sightings = gather(MPI_COMM_WORLD, &own, sizeof own);
    char with[(HOSTS_NAMED + 1) * (HOST_BYTES + 2)], without[sizeof with];
    name_hosts(machine, sightings, true, with, sizeof with);
    name_hosts(machine, sightings, false, without, sizeof without);
    free(sightings);
    return error_set(error, STATUS_FAILURE,
                     "ranks on %s have a GPU, but ranks on %s have none (%s); give every rank a "
                     "GPU, or set backend=cpu",
                     with, without, why_none);
}

// Sets `backend` to cuda or cpu, and counts the GPUs that this rank sees.
static bool resolve_backend(Machine *machine, Config *config, int *visible, Error *error) {
    if (config->backend == BACKEND_CPU)
        return true;
    const char *reason = "";
    *visible = cuda_gpu_count(&reason);
    const int first_without = (int)-job_max_count(*visible > 0 ? -job_ranks() : -job_rank());
    if (first_without == job_ranks()) {
        config->backend = BACKEND_CUDA;
        return true;
    }
    char why_none[sizeof machine->why_cpu] = "";
    if (job_rank() == first_without)
        snprintf(why_none, sizeof why_none, "%s", reason);
    MPI_CHECK(MPI_Bcast(why_none, sizeof why_none, MPI_CHAR, first_without, MPI_COMM_WORLD));
    if (job_any(*visible > 0))
        return refuse_mix(machine, *visible > 0, why_none, error);
    if (config->backend == BACKEND_CUDA)
        return error_set(error, STATUS_FAILURE,
                         "backend = cuda, but no rank has a GPU (%s); run a CUDA build on a host "
                         "with a GPU, or set backend=cpu",
                         why_none);
    config->backend = BACKEND_CPU;
    memcpy(machine->why_cpu, why_none, sizeof why_none);
    return true;
}

static bool check_cpu_choices(const Machine *machine, const Config *config, Error *error) {
    const char *why = *machine->why_cpu ? machine->why_cpu : "backend = cpu";
    if (transport_is_direct(config->transport))
        return config_refuse(config, KEY_TRANSPORT, error,
                             "%s needs GPUs, and this run is on the CPU (%s); use mpi, staged or "
                             "auto",
                             config_word(KEY_TRANSPORT, config->transport), why);
    if (config->graph == CHOICE_ON)
        return config_refuse(config, KEY_GRAPH, error,
                             "a CUDA graph needs a GPU, and this run is on the CPU (%s); use auto "
                             "or off",
                             why);
    return job_agree(cpu_backend_check(error), error);
}

// Indices mean nothing across ranks, which may each see other GPUs; UUIDs do.
static void take_gpu(Machine *machine, MPI_Comm host, int visible) {
    Seat *seat = &machine->seat;
    // The early choice again, unless the environment was left over from another launcher.
    seat->gpu = cuda_gpu_select(seating_gpu(seat->local_rank, visible));
    Gpu *gpus = gather(host, &seat->gpu, sizeof seat->gpu);
    bool first_on_gpu = true;
    for (int rank = 0; rank < seat->local_ranks; rank++) {
        if (strcmp(gpus[rank].uuid, seat->gpu.uuid) == 0) {
            seat->gpu_ranks++;
            first_on_gpu &= rank >= seat->local_rank;
        }
    }
    free(gpus);
    machine->gpus = (int)job_sum_count(first_on_gpu);
    machine->ranks_per_gpu = (int)job_max_count(seat->gpu_ranks);
    machine->mps = job_any(seat->gpu.under_mps);
    machine->time_sliced = job_any(seat->gpu_ranks > 1 && !seat->gpu.under_mps);
    machine->has_priorities = !job_any(!seat->gpu.has_priorities);
}

static CpuSet own_cpus(void) {
    CpuSet cpus = {0};
    // With OMP_PROC_BIND or OMP_PLACES, the runtime has already narrowed this thread to one place.
    for (int place = 0; place < omp_get_num_places(); place++) {
        const int count = omp_get_place_num_procs(place);
        int *ids = allocate((size_t)count, sizeof *ids);
        omp_get_place_proc_ids(place, ids);
        for (int id = 0; id < count; id++)
            cpu_set_add(&cpus, ids[id]);
        free(ids);
    }
    cpu_set_t mask[MAX_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof mask, mask))
        fatal("sched_getaffinity failed: %s", strerror(errno));
    for (int cpu = 0; cpu < MAX_CPUS; cpu++)
        if (CPU_ISSET_S(cpu, sizeof mask, mask))
            cpu_set_add(&cpus, cpu);
    return cpus;
}

// 0 leaves the choice to the seating.
static int wanted_threads(const Config *config) {
    if (config->backend == BACKEND_CUDA)
        return 1;
    // The runtime ignores a value that it cannot read, and would then take every core.
    const char *text = getenv("OMP_NUM_THREADS");
    return text && strtol(text, NULL, 10) > 0 ? omp_get_max_threads() : 0;
}

static void take_cores(Machine *machine, MPI_Comm host, const Config *config) {
    Seat *seat = &machine->seat;
    CoreClaim claim = {.cpus = own_cpus(), .threads = wanted_threads(config)};
    seating_read_quota("/proc/self/cgroup", "/sys/fs/cgroup", &claim);
    CoreClaim *claims = gather(host, &claim, sizeof claim);
    const CoreShare share = seating_cores(claims, seat->local_ranks, seat->local_rank);
    free(claims);
    cpu_set_print(&claim.cpus, seat->cpus, sizeof seat->cpus);
    seat->cores = cpu_set_count(&claim.cpus);
    seat->threads = (int)smaller(share.threads, omp_get_thread_limit());
    seat->shares_cores = share.shares_cores;
    machine->shares_cores = job_any(share.shares_cores);
}

static bool take_seat(Machine *machine, MPI_Comm host, Config *config, Error *error) {
    int visible = 0;
    if (!resolve_backend(machine, config, &visible, error))
        return false;
    if (config->backend == BACKEND_CUDA)
        take_gpu(machine, host, visible);
    else if (!check_cpu_choices(machine, config, error))
        return false;
    take_cores(machine, host, config);
    return true;
}

bool machine_create(Machine *machine, Config *config, Error *error) {
    *machine = (Machine){.has_priorities = true}; // the CPU's lanes have them
    snprintf(machine->seat.host, sizeof machine->seat.host, "%s", job_host());
    MPI_Comm host;
    MPI_CHECK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, job_rank(), MPI_INFO_NULL,
                                  &host));
    MPI_CHECK(MPI_Comm_rank(host, &machine->seat.local_rank));
    MPI_CHECK(MPI_Comm_size(host, &machine->seat.local_ranks));
    number_hosts(machine, host);
    const bool ok = take_seat(machine, host, config, error);
    MPI_CHECK(MPI_Comm_free(&host));
    if (!ok)
        machine_free(machine);
    return ok;
}

void machine_free(Machine *machine) {
    free(machine->host_of_rank);
    machine->host_of_rank = NULL;
}
