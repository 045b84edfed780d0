// Searches for the fastest form of each sweep kernel on this GPU; the winners go into the `Tuned`
// tables of kernels/cuda/sweeps/march.cu and fused.cu. Every candidate is checked against a plain
// kernel.
//   tune_kernels EDGE [TEXT]     a cube of EDGE cells; only the candidates whose name holds TEXT
#include "cuda/runtime/cuda_device.h"
#include "cuda/sweeps/fused.cuh"
#include "cuda/sweeps/march.cuh"
#include "util/exit.h"

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

enum { DEEPEST = MAX_FUSE * MAX_RADIUS }; // of halos

static int64_t edge_cells;
static const char *wanted = "";
static void *from, *to, *expected, *scratch;
static int *mismatches;
static cudaStream_t stream;
static double copy_seconds_per_byte;

template <typename Launch> static double best_seconds(Launch launch) {
    static cudaEvent_t marks[4];
    launch();
    for (cudaEvent_t &mark : marks) {
        if (!mark)
            CUDA_CHECK(cudaEventCreate(&mark));
        if (&mark != marks)
            launch();
        CUDA_CHECK(cudaEventRecord(mark, stream));
    }
    CUDA_CHECK(cudaStreamSynchronize(stream));
    float best = INFINITY, milliseconds = 0;
    for (int i = 1; i < 4; i++) {
        CUDA_CHECK(cudaEventElapsedTime(&milliseconds, marks[i - 1], marks[i]));
        best = fminf(best, milliseconds);
    }
    return 1e-3 * best;
}

template <typename real> __global__ void randomise(real *values, int64_t count) {
    const int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    const uint64_t bits = i * 0x9E3779B97F4A7C15U;
    if (i < count)
        values[i] = real(((bits ^ bits >> 29) * 0xBF58476D1CE4E5B9U >> 11) * 0x1p-53);
}

// Cells whose x neighbours lie in the edge stores are left to the project's tests.
template <typename P, typename real = typename P::real>
__global__ void plain_step(const real *in, real *out, View view, int size, int grow, real scale) {
    const int x = int(blockIdx.x * blockDim.x + threadIdx.x) - grow;
    const int64_t cell = view.origin + x + (int(blockIdx.y) - grow) * view.stride[AXIS_Y] +
                         (int(blockIdx.z) - grow) * view.stride[AXIS_Z];
    if (x < size + grow)
        out[cell] = update_at({P::equation, P::stencil}, in + cell, 1, view.stride[AXIS_Y],
                              view.stride[AXIS_Z], scale);
}

template <typename real>
__global__ void compare(const real *a, const real *b, View view, int size, int margin, int *count) {
    const int x = int(blockIdx.x * blockDim.x + threadIdx.x);
    const int64_t cell =
        view.origin + x + blockIdx.y * view.stride[AXIS_Y] + blockIdx.z * view.stride[AXIS_Z];
    if (x >= margin && x < size - margin && a[cell] != b[cell])
        *count = 1;
}

template <typename P> struct Trial {
    using real = typename P::real;
    Layout layout;
    CudaKernels kernels;
    Sweep sweep = {};

    explicit Trial(int steps) {
        const int64_t size[AXES] = {edge_cells, edge_cells, edge_cells};
        Problem problem = {};
        problem.scheme = {P::equation, P::stencil};
        problem.precision = sizeof(real) == 8 ? PRECISION_DOUBLE : PRECISION_SINGLE;
        problem.alpha = 0.1;
        kernels = kernels_load(&problem);
        layout =
            layout_create(size, steps * P::radius, steps == 1 ? P::radius : 0, 1, sizeof(real));
        sweep = {&layout, steps, 0, 1, {box_of_size(size)}};

        randomise<<<divide_up(layout.elements, 256), 256, 0, stream>>>((real *)from,
                                                                       layout.elements);
        const void *in = from;
        for (int left = steps - 1; left >= 0; left--) {
            void *out = left % 2 ? scratch : expected;
            const unsigned span = edge_cells + 2 * left * P::radius;
            plain_step<P><<<dim3(divide_up(span, 128), span, span), 128, 0, stream>>>(
                (const real *)in, (real *)out, layout.store[STORE_MAIN].view, edge_cells,
                left * P::radius, (real)kernels.scale);
            in = out;
        }
        CUDA_CHECK(cudaGetLastError());
    }

    template <typename Launch> void report(const std::string &name, Launch launch) {
        CUDA_CHECK(cudaMemsetAsync(to, 0xFF, layout.elements * sizeof(real), stream));
        const double seconds = best_seconds(launch);
        *mismatches = 0;
        compare<<<dim3(divide_up(edge_cells, 128), edge_cells, edge_cells), 128, 0, stream>>>(
            (const real *)to, (const real *)expected, layout.store[STORE_MAIN].view, edge_cells,
            layout.edge_copies, mismatches);
        CUDA_CHECK(cudaStreamSynchronize(stream));
        const double rate = double(edge_cells * edge_cells * edge_cells) * sweep.steps / seconds;
        printf("%-64s %6.1f GCell/s %.3f x copy%s\n", name.c_str(), rate / 1e9,
               rate * sizeof(real) * copy_seconds_per_byte, *mismatches ? " WRONG" : "");
    }
};

template <typename P> static std::string name_of(const char *code, std::vector<int> parameters) {
    std::string name =
        std::string(STENCIL_NAMES[P::stencil]) + (P::width == 2 ? " double " : " single ") + code;
    for (size_t i = 0; i < parameters.size(); i++)
        name += (i ? ", " : "<") + std::to_string(parameters[i]);
    return name + ">";
}

// Improves one member at a time, twice over.
template <typename Time> static MarchShape descend(MarchShape best, Time time) {
    double least = time(best);
    const auto vary = [&](int MarchShape::*member, std::vector<int> values) {
        for (int value : values) {
            MarchShape shape = best;
            shape.*member = value;
            const double seconds = shape.threads_x <= shape.threads ? time(shape) : INFINITY;
            if (seconds < least) {
                least = seconds;
                best = shape;
            }
        }
    };
    for (int round = 0; round < 2; round++) {
        vary(&MarchShape::prefetch, {0, 1, 2, 4});
        vary(&MarchShape::planes, {2, 3, 4, 6, 8, 12, 16, 32});
        vary(&MarchShape::threads_x, {8, 16, 32, 64, 128});
        vary(&MarchShape::threads, {64, 128, 256});
        vary(&MarchShape::band_kib, {512, 1024, 2048, 4096});
    }
    return best;
}

template <typename P, int ROWS, int UNROLL, int RESIDENT> static void march() {
    const std::string name = name_of<P>("MarchCode", {ROWS, UNROLL, RESIDENT});
    if (name.find(wanted) == std::string::npos)
        return;
    Trial<P> trial(1);
    const auto launch = [&](MarchShape shape) {
        march_launch_box<P, MarchCode<ROWS, UNROLL, RESIDENT>>(&trial.kernels, stream, &trial.sweep,
                                                               trial.sweep.box[0], shape, from, to);
    };
    const MarchShape best = descend({32, 128, 4 * P::radius, 1, 2048}, [&](MarchShape shape) {
        return best_seconds([&] { launch(shape); });
    });
    char shape[64];
    snprintf(shape, sizeof shape, " {%d, %d, %d, %d, %d}", best.threads_x, best.threads,
             best.planes, best.prefetch, best.band_kib);
    trial.report(name + shape, [&] { launch(best); });
}

template <typename P, int STEPS, int ROWS, int WARPS, int UNROLL, int PREFETCH>
static void fused() {
    using Code = FusedCode<STEPS, ROWS, WARPS, UNROLL, PREFETCH>;
    const std::string name = name_of<P>("FusedCode", {STEPS, ROWS, WARPS, UNROLL, PREFETCH});
    if (name.find(wanted) == std::string::npos)
        return;
    Trial<P> trial(STEPS);
    fused_load_kernel<P, Code>(&trial.kernels);
    trial.report(
        name, [&] { fused_launch_boxes<P, Code>(&trial.kernels, stream, &trial.sweep, from, to); });
}

template <Stencil S> using Double = Traits<double, S, EQUATION_DIFFUSION>;
template <Stencil S> using Single = Traits<float, S, EQUATION_DIFFUSION>;

static void try_candidates() {
    march<Double<STENCIL_STAR7>, 1, 1, 1024>();
    march<Double<STENCIL_STAR7>, 2, 1, 1024>();
    march<Double<STENCIL_STAR7>, 2, 2, 768>();
    march<Double<STENCIL_STAR7>, 4, 1, 512>();
    march<Double<STENCIL_STAR13>, 1, 1, 1024>();
    march<Double<STENCIL_STAR13>, 1, 1, 768>();
    march<Double<STENCIL_STAR13>, 2, 5, 512>();
    march<Double<STENCIL_STAR19>, 1, 1, 512>();
    march<Double<STENCIL_STAR19>, 2, 1, 512>();
    march<Double<STENCIL_STAR25>, 1, 1, 512>();
    march<Double<STENCIL_STAR25>, 2, 1, 256>();
    march<Double<STENCIL_BOX27>, 1, 2, 768>();
    march<Double<STENCIL_BOX27>, 2, 2, 512>();
    march<Single<STENCIL_STAR7>, 2, 1, 1024>();
    march<Single<STENCIL_STAR7>, 2, 2, 768>();
    march<Single<STENCIL_STAR13>, 1, 1, 1024>();
    march<Single<STENCIL_STAR13>, 2, 1, 512>();
    march<Single<STENCIL_STAR19>, 1, 1, 512>();
    march<Single<STENCIL_STAR19>, 2, 1, 512>();
    march<Single<STENCIL_STAR25>, 1, 1, 768>();
    march<Single<STENCIL_STAR25>, 1, 1, 512>();
    march<Single<STENCIL_BOX27>, 1, 2, 768>();
    march<Single<STENCIL_BOX27>, 2, 2, 512>();

    // One step through shared memory and shuffles, against the cache that bulk_kernel relies on.
    fused<Double<STENCIL_STAR7>, 1, 4, 16, 2, 0>();
    fused<Double<STENCIL_STAR19>, 1, 3, 12, 1, 2>();
    fused<Double<STENCIL_STAR25>, 1, 4, 8, 1, 2>();
    fused<Double<STENCIL_BOX27>, 1, 4, 12, 2, 0>();

    fused<Double<STENCIL_STAR7>, 2, 4, 16, 2, 0>();
    fused<Double<STENCIL_STAR7>, 2, 4, 16, 1, 2>();
    fused<Double<STENCIL_STAR7>, 3, 3, 16, 2, 2>();
    fused<Double<STENCIL_STAR7>, 3, 5, 8, 1, 2>();
    fused<Double<STENCIL_STAR7>, 4, 3, 12, 2, 2>();
    fused<Double<STENCIL_STAR7>, 4, 5, 8, 1, 2>();
    fused<Double<STENCIL_STAR13>, 2, 3, 12, 1, 2>();
    fused<Double<STENCIL_STAR13>, 3, 3, 8, 4, 3>();
    fused<Double<STENCIL_STAR19>, 2, 3, 8, 1, 2>();
    fused<Double<STENCIL_BOX27>, 2, 3, 12, 2, 2>();
    fused<Double<STENCIL_BOX27>, 3, 2, 12, 2, 0>();
    fused<Double<STENCIL_BOX27>, 3, 4, 8, 1, 2>();
    fused<Double<STENCIL_BOX27>, 4, 2, 8, 2, 0>();
    fused<Double<STENCIL_BOX27>, 4, 3, 8, 1, 0>();
    fused<Single<STENCIL_STAR7>, 4, 5, 8, 1, 2>();
    fused<Single<STENCIL_STAR13>, 2, 3, 12, 1, 2>();
    fused<Single<STENCIL_STAR13>, 3, 3, 8, 4, 3>();
    fused<Single<STENCIL_STAR19>, 2, 3, 8, 1, 2>();
    fused<Single<STENCIL_BOX27>, 4, 3, 8, 1, 0>();
}

int main(int argc, char **argv) {
    fatal_set_handler(exit_with_error);
    edge_cells = argc > 1 ? atoll(argv[1]) : 0;
    wanted = argc > 2 ? argv[2] : "";
    if (edge_cells < DEEPEST || edge_cells > 4096) {
        fprintf(stderr, "usage: tune_kernels EDGE [TEXT], with EDGE from 16 to 4096\n");
        return STATUS_BAD_INPUT;
    }
    const int64_t padded = edge_cells + 4 * DEEPEST;
    for (void **array : {&from, &to, &expected, &scratch})
        CUDA_CHECK(cudaMalloc(array, padded * padded * padded * sizeof(double)));
    CUDA_CHECK(cudaMallocHost(&mismatches, sizeof *mismatches));
    CUDA_CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));

    const int64_t cells = edge_cells * edge_cells * edge_cells, bytes = cells * sizeof(double);
    randomise<<<divide_up(cells, 256), 256, 0, stream>>>((double *)from, cells);
    copy_seconds_per_byte = best_seconds([&] { launch_copy(stream, to, from, bytes); }) / bytes;
    printf("copy: %.0f GB/s\n", 2e-9 / copy_seconds_per_byte);
    try_candidates();
    return STATUS_OK;
}
