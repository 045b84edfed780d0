// heat.c on the GPU, with arrays and a kernel of its own.
//     nvcc -ccbin mpicxx heat.cu $(pkg-config --cflags --libs halo)
//     mpirun -np 8 ./a.out [TRANSPORT [EDGE [LATENCY_US]]]
// With EDGE, the grid is a cube of that size, a lone rank sends to itself, and the step is
// measured.
#include <cstdio>
#include <cstdlib>
#include <halo.h>

#define CHECK(call) ((call) ? (fprintf(stderr, "%s\n", halo_error()), exit(1)) : (void)0)
#define CUDA(call)                                                                                 \
    ((call) ? (fprintf(stderr, "%s\n", cudaGetErrorString(cudaGetLastError())), exit(1)) : (void)0)

enum { PLANES = 4, STEPS = 16 };

struct Field {
    double *u; // the first owned cell
    int64_t dy, dz;
};

// A thread takes a column of PLANES cells, and keeps the cells below in registers.
__global__ void diffuse(HaloBox box, Field from, double *__restrict__ to) {
    const int64_t x = box.low[0] + blockIdx.x * blockDim.x + threadIdx.x;
    const int64_t y = box.low[1] + blockIdx.y * blockDim.y + threadIdx.y;
    const int64_t z = box.low[2] + blockIdx.z * PLANES, dy = from.dy, dz = from.dz;
    if (x >= box.high[0] || y >= box.high[1])
        return;
    const double *__restrict__ c = from.u + x + y * dy + z * dz;
    double below = c[-dz], centre = c[0];
#pragma unroll
    for (int k = 0; k < PLANES; k++, c += dz) {
        if (z + k >= box.high[2])
            return;
        const double above = c[dz];
        to[c - from.u] = (c[-1] + c[1] + c[-dy] + c[dy] + below + above + centre + centre) / 8;
        below = centre, centre = above;
    }
}

static Field field[2];

static void launch(const HaloBox *box, void *stream, void *level) {
    const int to = *static_cast<int *>(level);
    const auto blocks = [&](int axis, int size) {
        return unsigned((box->high[axis] - box->low[axis] + size - 1) / size);
    };
    const dim3 block(32, 8);
    diffuse<<<dim3(blocks(0, block.x), blocks(1, block.y), blocks(2, PLANES)), block, 0,
              cudaStream_t(stream)>>>(*box, field[1 - to], field[to].u);
    CUDA(cudaPeekAtLastError());
}

// Without `sum`, sets the initial values. With it, adds up heat.c's checksum.
__global__ void visit(HaloBox own, Field field, int64_t nx, int64_t ny, unsigned long long *sum) {
    const int64_t y = own.low[1] + blockIdx.x, z = own.low[2] + blockIdx.y;
    for (int64_t x = own.low[0] + threadIdx.x; x < own.high[0]; x += blockDim.x) {
        double &cell = field.u[x - own.low[0] + blockIdx.x * field.dy + blockIdx.y * field.dz];
        if (sum)
            atomicAdd(sum, (unsigned long long)__double_as_longlong(cell) *
                               (2 * (x + nx * (y + ny * z)) + 1));
        else
            cell = x * (y + 3 * z) % 17;
    }
}

int main(int argc, char **argv) {
    int rank, gpus;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    CUDA(cudaGetDeviceCount(&gpus));
    CUDA(cudaSetDevice(rank % gpus));

    const int64_t edge = argc > 2 ? atoll(argv[2]) : 0;
    HaloOptions options = {
        sizeof options, {edge ? edge : 48, edge ? edge : 40, edge ? edge : 36}, {1, 1, 1}};
    options.memory = HALO_DEVICE;
    options.transport = argc > 1 ? argv[1] : "auto";
    options.graph = 1; // each set's launch is the same in every step
    options.loopback = edge > 0;
    options.link_latency_us = argc > 3 ? atof(argv[3]) : 0;
    Halo *halo;
    CHECK(halo_create(MPI_COMM_WORLD, &options, &halo));

    // Rows are padded so that each one's first owned cell starts a line of 16 values.
    const HaloBox own = halo_owned(halo);
    const int64_t nx = own.high[0] - own.low[0], ny = own.high[1] - own.low[1],
                  nz = own.high[2] - own.low[2];
    const int64_t dy = (nx + 2 + 15) / 16 * 16, dz = dy * (ny + 2);
    HaloSet *set[2];
    for (int level = 0; level < 2; level++) {
        double *memory;
        CUDA(cudaMalloc(&memory, (15 + dz * (nz + 2)) * sizeof *memory));
        const HaloArray array = {memory + 15, sizeof *memory, {1, dy, dz}};
        CHECK(halo_bind(halo, 1, &array, &set[level]));
        field[level] = {memory + 16 + dy + dz, dy, dz};
    }

    cudaStream_t stream;
    CUDA(cudaStreamCreate(&stream));
    visit<<<dim3(ny, nz), 128, 0, stream>>>(own, field[0], 0, 0, nullptr);
    CHECK(halo_exchange(set[0], stream));
    for (int step = 1, level = 1; step <= STEPS; level = ++step % 2)
        CHECK(halo_step(set[level], launch, &level, stream));
    CHECK(halo_check(set[0], stream, nullptr));

    const HaloTimes *times = nullptr;
    int level = 1;
    if (edge)
        CHECK(halo_measure(set[level], launch, &level, stream, &times));
    if (times && rank == 0)
        printf("step %.1f us, compute %.1f us, split %.1f us, exchange %.1f us, hidden %.3f\n%s",
               1e6 * times->step_seconds, 1e6 * times->compute_seconds, 1e6 * times->split_seconds,
               1e6 * times->exchange_seconds, times->hidden, times->findings);

    unsigned long long sum, *on_device;
    CUDA(cudaMalloc(&on_device, sizeof sum));
    CUDA(cudaMemsetAsync(on_device, 0, sizeof sum, stream));
    visit<<<dim3(ny, nz), 128, 0, stream>>>(own, field[0], options.grid[0], options.grid[1],
                                            on_device);
    CUDA(cudaMemcpy(&sum, on_device, sizeof sum, cudaMemcpyDeviceToHost));
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UNSIGNED_LONG_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("checksum %016llx\n", sum);
    CHECK(halo_free(halo));
    return MPI_Finalize();
}
