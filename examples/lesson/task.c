// A halo step that is right but serial. Follow the TODOs, in the order of their numbers, until the
// exchange hides behind the bulk kernel. After each one, check it with halolesson.
#include <mpi.h>

#include "lesson.h"

static Box box;
static MPI_Comm grid;
static int neighbour[FACES];
static int face_cells;
static size_t faces_bytes;
static double *send_device, *send_host, *receive_device, *receive_host;

static void step(const double *u, double *next) {
    // TODO 3: launch the bulk kernel on one stream, and queue the rest of the step on the other.
    // The copies become cudaMemcpyAsync.
    launch_bulk(box, u, next, 0);

    launch_pack(box, u, send_device, 0);
    CUDA(cudaMemcpy(send_host, send_device, faces_bytes, cudaMemcpyDeviceToHost));

    // TODO 4: MPI knows nothing of streams. Make the host wait for the faces, but not for the bulk.

    // TODO 6: start all twelve transfers with MPI_Irecv and MPI_Isend, then wait for them together.
    // What leaves through a face arrives through the opposite one. The tag is the sender's face.
    for (int face = 0; face < FACES; face++)
        MPI(MPI_Sendrecv(send_host + face * face_cells, face_cells, MPI_DOUBLE, neighbour[face],
                         face, receive_host + (face ^ 1) * face_cells, face_cells, MPI_DOUBLE,
                         neighbour[face ^ 1], face, grid, MPI_STATUS_IGNORE));

    CUDA(cudaMemcpy(receive_device, receive_host, faces_bytes, cudaMemcpyHostToDevice));
    launch_unpack(box, receive_device, next, 0);

    // TODO 5: in the next step, each stream reads what the other wrote in this one. Make each wait
    // for the other, with cudaEventRecord and cudaStreamWaitEvent.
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

    // TODO 1: only a copy to or from pinned memory is sure to leave the host free. Allocate these
    // two with cudaMallocHost.
    send_host = malloc(faces_bytes);
    receive_host = malloc(faces_bytes);
    CHECK(send_host && receive_host, "out of memory");

    // TODO 2: create two streams with the flag cudaStreamNonBlocking, and an event for each.

    // TODO 7: give the exchange's stream the highest priority that
    // cudaDeviceGetStreamPriorityRange offers, with cudaStreamCreateWithPriority.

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
