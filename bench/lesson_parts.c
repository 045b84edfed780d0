// Times each part of the lesson's step alone, on one rank, and prints the medians as JSON.
// halolesson's simulated clock is built from these. No whole step is timed here.
#include <mpi.h>

#include "../examples/lesson/lesson.h"

static Box box;
static cudaStream_t low, high;
static double *u, *next, *send_device, *receive_device, *samples;
static double lap_start;

// The seconds since the last lap, once the stream has finished.
static double lap(cudaStream_t stream) {
    if (stream)
        CUDA(cudaStreamSynchronize(stream));
    double start = lap_start;
    lap_start = MPI_Wtime();
    return lap_start - start;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double *sample(int part, int trial) {
    return &samples[part * box.steps + trial];
}

static void print_median(const char *name, const char *suffix, int part) {
    qsort(sample(part, 0), box.steps, sizeof *samples, ascending);
    printf(", \"%s%s\": %.3f", name, suffix, 1e6 * *sample(part, box.steps / 2));
}

static void send_to_self(const double *send, double *receive, int cells) {
    MPI_Request requests[2 * FACES];
    for (int face = 0; face < FACES; face++)
        MPI(MPI_Irecv(receive + face * cells, cells, MPI_DOUBLE, 0, face, MPI_COMM_WORLD,
                      &requests[face]));
    for (int face = 0; face < FACES; face++)
        MPI(MPI_Isend(send + face * cells, cells, MPI_DOUBLE, 0, face, MPI_COMM_WORLD,
                      &requests[FACES + face]));
    MPI(MPI_Waitall(2 * FACES, requests, MPI_STATUSES_IGNORE));
}

// In the step's order, so that each part finds the host's caches as it would there.
static void time_transfers(const char *suffix, double *send, double *receive, int cells) {
    size_t bytes = sizeof(double) * FACES * cells;
    for (int trial = 0; trial < box.steps; trial++) {
        lap(high);
        CUDA(cudaMemcpyAsync(send, send_device, bytes, cudaMemcpyDeviceToHost, high));
        *sample(0, trial) = lap(high);
        send_to_self(send, receive, cells);
        *sample(1, trial) = lap(NULL);
        CUDA(cudaMemcpyAsync(receive_device, receive, bytes, cudaMemcpyHostToDevice, high));
        *sample(2, trial) = lap(high);
    }
    print_median("copy_out", suffix, 0);
    print_median("messages", suffix, 1);
    print_median("copy_in", suffix, 2);
}

static void time_kernels(void) {
    for (int trial = 0; trial < box.steps; trial++) {
        lap(low);
        launch_bulk(box, u, next, low);
        *sample(0, trial) = lap(low);
        launch_pack(box, u, send_device, high);
        *sample(1, trial) = lap(high);
        launch_unpack(box, receive_device, next, high);
        *sample(2, trial) = lap(high);

        launch_bulk(box, u, next, low);
        *sample(3, trial) = lap(NULL);
        launch_pack(box, u, send_device, high);
        *sample(4, trial) = lap(high);
    }
    lap(low);
    const char *names[] = {"bulk", "pack", "unpack", "launch", "pack_with_priority"};
    for (int part = 0; part < 5; part++)
        print_median(names[part], "", part);
}

int main(int argc, char **argv) {
    MPI(MPI_Init(&argc, &argv));
    box = box_from_arguments(argc, argv);
    box.ranks[0] = box.ranks[1] = box.ranks[2] = 1;
    int cells = box.edge * box.edge, lowest, highest;
    size_t bytes = sizeof(double) * FACES * cells;
    double *send_pinned, *receive_pinned, *send = malloc(bytes), *receive = malloc(bytes);
    samples = malloc(sizeof *samples * 5 * box.steps);
    CHECK(send && receive && samples, "out of memory");
    CUDA(cudaMalloc((void **)&u, field_bytes(box)));
    CUDA(cudaMalloc((void **)&next, field_bytes(box)));
    CUDA(cudaMalloc((void **)&send_device, bytes));
    CUDA(cudaMalloc((void **)&receive_device, bytes));
    CUDA(cudaMallocHost((void **)&send_pinned, bytes));
    CUDA(cudaMallocHost((void **)&receive_pinned, bytes));
    CUDA(cudaDeviceGetStreamPriorityRange(&lowest, &highest));
    CUDA(cudaStreamCreateWithPriority(&low, cudaStreamNonBlocking, lowest));
    CUDA(cudaStreamCreateWithPriority(&high, cudaStreamNonBlocking, highest));
    launch_fill(box, u, high);
    launch_pack(box, u, send_device, high);

    struct cudaDeviceProp gpu;
    CUDA(cudaGetDeviceProperties(&gpu, 0));
    printf("{\"gpu\": \"%s\", \"edge\": %d, \"work\": %d", gpu.name, box.edge, box.work);
    time_transfers("_pinned", send_pinned, receive_pinned, cells);
    time_transfers("_pageable", send, receive, cells);
    time_transfers("_empty", send_pinned, receive_pinned, 1);
    time_kernels();
    printf("}\n");
    free(send);
    free(receive);
    MPI(MPI_Finalize());
    return 0;
}
