// The halo step of task.c, with the exchange hidden behind the bulk kernel.
#include <mpi.h>

#include "lesson.h"

static Box box;
static MPI_Comm grid;
static int neighbour[FACES];
static int face_cells;
static size_t faces_bytes;
static double *send_device, *send_host, *receive_device, *receive_host;
static cudaStream_t bulk, halo;
static cudaEvent_t halo_done, step_done;

static void step(const double *u, double *next) {
    launch_bulk(box, u, next, bulk);

    launch_pack(box, u, send_device, halo);
    CUDA(cudaMemcpyAsync(send_host, send_device, faces_bytes, cudaMemcpyDeviceToHost, halo));

    // MPI knows nothing of streams. After this wait the faces are in send_host, and the last step's
    // copy has finished reading receive_host.
    CUDA(cudaStreamSynchronize(halo));

    // What leaves through a face arrives through the opposite one. The tag is the sender's face.
    MPI_Request requests[2 * FACES];
    for (int face = 0; face < FACES; face++)
        MPI(MPI_Irecv(receive_host + face * face_cells, face_cells, MPI_DOUBLE, neighbour[face],
                      face ^ 1, grid, &requests[face]));
    for (int face = 0; face < FACES; face++)
        MPI(MPI_Isend(send_host + face * face_cells, face_cells, MPI_DOUBLE, neighbour[face], face,
                      grid, &requests[FACES + face]));
    MPI(MPI_Waitall(2 * FACES, requests, MPI_STATUSES_IGNORE));

    CUDA(cudaMemcpyAsync(receive_device, receive_host, faces_bytes, cudaMemcpyHostToDevice, halo));
    launch_unpack(box, receive_device, next, halo);

    // The next bulk kernel reads these ghosts, and the next pack reads this bulk kernel's cells.
    CUDA(cudaEventRecord(halo_done, halo));
    CUDA(cudaStreamWaitEvent(bulk, halo_done, 0));
    CUDA(cudaEventRecord(step_done, bulk));
    CUDA(cudaStreamWaitEvent(halo, step_done, 0));
}

// Arranges the ranks in a periodic grid, and gives each a GPU. Returns this rank's number.
static int join_grid(void) {
    int ranks, rank, gpus, periodic[3] = {1, 1, 1};
    MPI(MPI_Comm_size(MPI_COMM_WORLD, &ranks));
    MPI(MPI_Dims_create(ranks, 3, box.ranks));
    MPI(MPI_Cart_create(MPI_COMM_WORLD, 3, box.ranks, periodic, 0, &grid));
    MPI(MPI_Comm_rank(grid, &rank));
    MPI(MPI_Cart_coords(grid, rank, 3, box.place));
    for (int axis = 0; axis < 3; axis++)
        MPI(MPI_Cart_shift(grid, axis, 1, &neighbour[2 * axis], &neighbour[2 * axis + 1]));
    CUDA(cudaGetDeviceCount(&gpus));
    CUDA(cudaSetDevice(rank % gpus));
    return rank;
}

int main(int argc, char **argv) {
    MPI(MPI_Init(&argc, &argv));
    box = box_from_arguments(argc, argv);
    int rank = join_grid();
    face_cells = box.edge * box.edge;
    faces_bytes = sizeof(double) * FACES * face_cells;

    double *u, *next;
    CUDA(cudaMalloc((void **)&u, field_bytes(box)));
    CUDA(cudaMalloc((void **)&next, field_bytes(box)));
    CUDA(cudaMalloc((void **)&send_device, faces_bytes));
    CUDA(cudaMalloc((void **)&receive_device, faces_bytes));
    CUDA(cudaMallocHost((void **)&send_host, faces_bytes));
    CUDA(cudaMallocHost((void **)&receive_host, faces_bytes));

    // Without priority, the pack would wait until every block of the bulk kernel had started.
    int lowest, highest;
    CUDA(cudaDeviceGetStreamPriorityRange(&lowest, &highest));
    CUDA(cudaStreamCreateWithPriority(&bulk, cudaStreamNonBlocking, lowest));
    CUDA(cudaStreamCreateWithPriority(&halo, cudaStreamNonBlocking, highest));
    CUDA(cudaEventCreateWithFlags(&halo_done, cudaEventDisableTiming));
    CUDA(cudaEventCreateWithFlags(&step_done, cudaEventDisableTiming));

    launch_fill(box, u, 0);
    CUDA(cudaDeviceSynchronize());
    double start = 0;
    for (int done = 0; done < box.steps; done++) {
        if (done == WARMUP)
            start = MPI_Wtime();
        step(u, next);
        double *old = u;
        u = next;
        next = old;
    }
    CUDA(cudaDeviceSynchronize());
    double seconds = (MPI_Wtime() - start) / (box.steps - WARMUP);

    double mine[2] = {seconds, largest_error(box, u)}, worst[2];
    MPI(MPI_Allreduce(mine, worst, 2, MPI_DOUBLE, MPI_MAX, grid));
    int right = worst[1] < TOLERANCE;
    if (rank == 0)
        printf("%.4f ms a step; the answer is %s (error %.1e)\n", 1e3 * worst[0],
               right ? "right" : "WRONG", worst[1]);
    MPI(MPI_Finalize());
    return right ? 0 : 1;
}
