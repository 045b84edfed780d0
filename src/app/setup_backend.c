#include "app/job.h"
#include "app/setup.h"
#include "cpu/runtime/simd.h"
#include "util/prose.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>

enum { HOSTS_NAMED = 4 };

void setup_gpu_early(void) {
    const int local_rank = job_local_rank();
    const char *why_none = NULL;
    const int visible = local_rank < 0 ? 0 : cuda_gpu_count(&why_none);
    if (visible > 0)
        (void)cuda_gpu_try(affinity_gpu(local_rank, visible)); // find_gpus() reports a failure
}

// Collective. The hosts of the ranks where `yes` is true, as "a, b, c, d and 3 more".
static Prose name_hosts(const Machine *machine, bool yes) {
    char own[HOST_BYTES] = "", (*hosts)[HOST_BYTES] = NULL;
    if (comm_first(&machine->host_comm, yes) == machine->host_comm.rank)
        memcpy(own, machine->own.host, sizeof own);
    hosts = comm_gather(&machine->comm, own, sizeof own);
    Prose names = {0};
    int count = 0;
    for (int rank = 0; rank < machine->comm.ranks; rank++)
        if (*hosts[rank] && ++count <= HOSTS_NAMED)
            prose_add(&names, "%s%s", count > 1 ? ", " : "", hosts[rank]);
    if (count > HOSTS_NAMED)
        prose_add(&names, " and %d more", count - HOSTS_NAMED);
    free((void *)hosts);
    return names;
}

// Collective. The CPU must not stand in for a GPU that is broken: its timings would pass for the
// GPU's.
static bool check_usable(const Config *request, const Machine *machine, const char *fault,
                         Error *error) {
    const Comm *comm = &machine->comm;
    const int first = comm_first(comm, fault != NULL);
    if (first == comm->ranks)
        return true;
    Phrase cause = text_format("%s", fault ? fault : "");
    comm_broadcast(comm, first, &cause, sizeof cause);
    return config_refuse(request, KEY_BACKEND, error,
                         "ranks on %s have a GPU but cannot use it (%s); mend that, or set "
                         "backend=cpu",
                         name_hosts(machine, fault != NULL).text, cause.text);
}

// Uses GPUs if every rank has one, and the CPU if none has. A mix is an error.
static bool find_gpus(const Config *request, Machine *machine, Error *error) {
    const Comm *comm = &machine->comm;
    const char *reason = "";
    const int visible = cuda_gpu_count(&reason), first_without = comm_first(comm, visible == 0);
    // The GPU that setup_gpu_early() chose, unless it read another launcher's stale variables.
    const int gpu = visible > 0 ? affinity_gpu(machine->own.local_rank, visible) : 0;
    const char *fault = visible == GPUS_UNUSABLE ? reason : visible ? cuda_gpu_try(gpu) : NULL;
    if (!check_usable(request, machine, fault, error))
        return false;
    if (first_without == comm->ranks) {
        machine_use_gpu(machine, gpu);
        return true;
    }
    snprintf(machine->why_cpu, sizeof machine->why_cpu, "%s", reason);
    comm_broadcast(comm, first_without, machine->why_cpu, sizeof machine->why_cpu);
    if (comm_any(comm, visible > 0)) {
        const Prose with = name_hosts(machine, visible > 0),
                    without = name_hosts(machine, visible == 0);
        return error_set(
            error, STATUS_FAILURE,
            "ranks on %s have a GPU, but ranks on %s have none (%s); give every rank a "
            "GPU, or set backend=cpu",
            with.text, without.text, machine->why_cpu);
    }
    return request->backend != BACKEND_CUDA ||
           error_set(error, STATUS_FAILURE,
                     "backend = cuda, but no rank has a GPU (%s); run a CUDA build on a host "
                     "with a GPU, or set backend=cpu",
                     machine->why_cpu);
}

static CoreClaim openmp_claim(void) {
    // The runtime ignores a value that it cannot read, and would then take every core.
    const char *text = getenv("OMP_NUM_THREADS");
    const int asked = text && strtol(text, NULL, 10) > 0 ? omp_get_max_threads() : 0;
    CoreClaim claim = {.threads = asked};
    // With OMP_PROC_BIND or OMP_PLACES, the runtime has already narrowed this thread to one place.
    for (int place = 0; place < omp_get_num_places(); place++) {
        const int count = omp_get_place_num_procs(place);
        int *ids = allocate((size_t)count, sizeof *ids);
        omp_get_place_proc_ids(place, ids);
        for (int id = 0; id < count; id++)
            cpu_set_add(&claim.cpus, ids[id]);
        free(ids);
    }
    return claim;
}

bool setup_backend(Config *config, Machine *machine, Error *error) {
    if (config->backend != BACKEND_CPU && !find_gpus(config, machine, error))
        return false;
    config->backend = machine->backend;
    if (machine->backend == BACKEND_CPU && (!config_check_cpu(config, machine->why_cpu, error) ||
                                            !comm_agree(&machine->comm, simd_check(error), error)))
        return false;
    CoreClaim claim = openmp_claim();
    if (machine->backend == BACKEND_CUDA)
        claim.threads = transport_threads(config->transport, machine->hosts);
    machine_share_cores(machine, claim);
    machine->own.threads = (int)smaller(machine->own.threads, omp_get_thread_limit());
    return true;
}
