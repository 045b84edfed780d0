// Times the library's exchange alone: five arrays of doubles, two layers deep with corners.
//     arrays TRANSPORT EDGE x|z|interleaved [accumulate]
// EDGE is that of the whole grid, and the third word says what is fastest in memory.
#include <halo.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda_runtime.h>
#include <initializer_list>

enum { ARRAYS = 5, DEPTH = 2, WARM_UP = 20, REPEATS = 400 };

static void check(bool failed, const char *why) {
    if (failed) {
        fprintf(stderr, "arrays: %s\n", why);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static void check(int status) {
    check(status != HALO_OK, halo_error());
}

static void check(cudaError_t code) {
    check(code != cudaSuccess, cudaGetErrorString(code));
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    check(argc < 4, "give TRANSPORT EDGE x|z|interleaved [accumulate]");
    const int64_t edge = atoi(argv[2]);
    HaloOptions options = {sizeof options, {edge, edge, edge}, {DEPTH, DEPTH, DEPTH}};
    options.memory = HALO_DEVICE;
    options.transport = argv[1];
    options.corners = options.loopback = 1;
    Halo *halo = nullptr;
    check(halo_create(MPI_COMM_WORLD, &options, &halo));

    const HaloBox own = halo_owned(halo);
    const bool interleaved = !strcmp(argv[3], "interleaved");
    HaloArray arrays[ARRAYS] = {{nullptr, sizeof(double)}};
    int64_t values = interleaved ? ARRAYS : 1;
    for (int i = 0; i < 3; i++) {
        const int axis = strcmp(argv[3], "z") ? i : 2 - i;
        arrays->stride[axis] = values;
        values *= own.high[axis] - own.low[axis] + 2 * DEPTH;
    }
    const size_t bytes = (interleaved ? 1 : ARRAYS) * values * sizeof(double);
    double *memory = nullptr;
    cudaStream_t stream = nullptr;
    check(cudaMalloc(&memory, bytes));
    check(cudaStreamCreate(&stream));
    check(cudaMemsetAsync(memory, 0, bytes, stream));
    for (int i = 0; i < ARRAYS; i++) {
        arrays[i] = *arrays;
        arrays[i].data = memory + i * (interleaved ? 1 : values);
    }
    HaloSet *set = nullptr;
    check(halo_bind(halo, ARRAYS, arrays, &set));

    double seconds = 0;
    for (const int repeats : {WARM_UP, REPEATS}) {
        MPI_Barrier(MPI_COMM_WORLD);
        const double start = MPI_Wtime();
        for (int i = 0; i < repeats; i++)
            check((argc > 4 ? halo_accumulate : halo_exchange)(set, stream));
        check(cudaStreamSynchronize(stream));
        seconds = (MPI_Wtime() - start) / repeats;
    }
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (!own.low[0] && !own.low[1] && !own.low[2])
        printf("step %.1f us, compute 0 us, hidden nan\n", 1e6 * seconds);
    check(halo_free(halo));
    return MPI_Finalize();
}
