// Runs setup_backend() on a made-up cluster, and has rank 0 print what every rank found as JSON.
//
//     machine_fake BACKEND SEAT...
//
// A rank's SEAT is its host's letter, then a character for each GPU that it sees: "a01".
// A GPU called "!" cannot be used.
#include "app/job.h"
#include "app/setup.h"

#include <stdlib.h>
#include <string.h>

static char **seats;
static int cuda_calls;

static int world_rank(void) {
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

static const char *own_seat(void) {
    return seats[world_rank()];
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names
int MPI_Get_processor_name(char *name, int *length) {
    *length = snprintf(name, MPI_MAX_PROCESSOR_NAME, "host-%c", *own_seat());
    return MPI_SUCCESS;
}

int MPI_Comm_split_type(MPI_Comm all, int type, int key, MPI_Info info, MPI_Comm *host) {
    (void)type, (void)info;
    return MPI_Comm_split(all, *own_seat(), key, host);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

int cuda_gpu_count(const char **why_none) {
    cuda_calls++;
    *why_none = "no driver";
    return (int)strlen(own_seat()) - 1;
}

int cuda_gpu_current(void) {
    return 0;
}

Device *cuda_device_create(const DeviceOptions *options) {
    (void)options;
    fatal("a made-up GPU runs nothing");
}

const char *cuda_gpu_try(int index) {
    return own_seat()[1 + index] == '!' ? "it is busy" : NULL;
}

Gpu cuda_gpu_select(int index) {
    cuda_calls++;
    Gpu gpu = {.has_priorities = true, .under_mps = getenv("FAKE_MPS") != NULL};
    snprintf(gpu.uuid, sizeof gpu.uuid, "%c%c", *own_seat(), own_seat()[1 + index]);
    return gpu;
}

static void print_machine(const Machine *machine) {
    RankInfo *all = allocate((size_t)machine->comm.ranks, sizeof *all);
    MPI_CHECK(MPI_Gather(&machine->own, sizeof *all, MPI_BYTE, all, sizeof *all, MPI_BYTE, 0,
                         MPI_COMM_WORLD));
    if (world_rank() == 0) {
        printf("{\"backend\": \"%s\", \"why_cpu\": \"%s\", \"hosts\": %d, \"gpus\": %d, "
               "\"ranks_per_gpu\": %d, \"time_sliced\": %d, \"cuda_calls\": %d, \"seats\": [",
               config_word(KEY_BACKEND, machine->backend), machine->why_cpu, machine->hosts,
               machine->gpus, machine->ranks_per_gpu, machine->time_sliced, cuda_calls);
        for (int rank = 0; rank < machine->comm.ranks; rank++)
            printf("%s{\"host\": %d, \"gpu\": \"%s\", \"gpu_ranks\": %d, \"cores\": %d, "
                   "\"threads\": %d, \"shares_cores\": %d}",
                   rank ? ", " : "", machine->host_of_rank[rank], all[rank].gpu.uuid,
                   all[rank].gpu_ranks, all[rank].cores, all[rank].threads, all[rank].shares_cores);
        puts("]}");
    }
    free(all);
}

int main(int argc, char **argv) {
    seats = argv + 2;
    const Comm *world = job_start(&argc, &argv);
    Config config = config_defaults();
    Machine machine = machine_create(world->mpi);
    Error error = {STATUS_OK, ""};
    if (config_set(&config, "backend", argv[1], &error) &&
        (!getenv("FAKE_TRANSPORT") ||
         config_set(&config, "transport", getenv("FAKE_TRANSPORT"), &error)) &&
        setup_backend(&config, &machine, &error)) {
        print_machine(&machine);
    } else if (world_rank() == 0) {
        fprintf(stderr, "%s\n", error.text);
    }
    machine_free(&machine);
    job_finish();
    return error.status;
}
