// Searches for the fastest form of each sweep kernel on this GPU, and prints a table for the build,
// like kernels/cuda/sweeps/tuned_h100.h. Every candidate is checked against a plain kernel, and its
// speed goes to stderr.
//   tune_kernels EDGE [TEXT]     a cube of EDGE cells; only the candidates whose row holds TEXT
#include "cuda/runtime/cuda_device.h"
#include "cuda/sweeps/fused.cuh"
#include "cuda/sweeps/march.cuh"
#include "cuda/sweeps/tiled.cuh"
#include "util/exit.h"

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

enum { DEEPEST = MAX_FUSE * MAX_RADIUS }; // of halos

static int64_t edge_cells;
static const char *wanted = "";
static void *from, *to, *expected, *scratch;
static int *mismatches;
static cudaStream_t stream;
static double copy_seconds_per_byte;
static bool any_wrong;

// By precision and stencil, then by the steps of a pass. The tiled kernel has a row of its own,
// since it leaves shells and small boxes to the bulk kernel.
enum { TILED_ROW = 0 };
struct Winner {
    double rate;
    std::string row;
};
static std::map<std::string, std::map<int, Winner>> winners;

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

template <typename P> static std::string problem_of() {
#define STENCIL_SYMBOL(extra, id, ...) #id,
    static const char *const symbols[] = {FOR_EACH_STENCIL(STENCIL_SYMBOL, )};
    return std::string(P::width == 2 ? "double, " : "float, ") + symbols[P::stencil];
}

// Without its closing bracket.
template <typename P> static std::string row_of(const char *kernel, std::vector<int> numbers) {
    std::string row = kernel + ("(" + problem_of<P>());
    for (int number : numbers)
        row += ", " + std::to_string(number);
    return row;
}

// A periodic cube on one rank.
template <typename P> struct Trial {
    using real = typename P::real;
    Layout layout;
    HaloPlan *plan;
    Faces faces;
    void *buffers[BUFFERS] = {};
    CudaKernels kernels;
    Sweep sweep;

    ~Trial() {
        faces_free(&faces);
        plan_free(plan);
    }

    explicit Trial(int steps) {
        const int depth = steps * P::radius;
        Problem problem = {};
        problem.scheme = {P::equation, P::stencil};
        problem.precision = sizeof(real) == 8 ? PRECISION_DOUBLE : PRECISION_SINGLE;
        problem.parameter = 0.1;
        kernels = kernels_load(&problem);
        for (int axis = 0; axis < AXES; axis++) {
            problem.domain.grid[axis] = edge_cells;
            problem.domain.depth[axis] = depth;
            problem.domain.boundary[axis] = BOUNDARY_PERIODIC;
        }
        const int64_t *size = problem.domain.grid, one_rank[AXES] = {1, 1, 1};
        layout = layout_create(size, depth, depth == 1, 1, sizeof(real),
                               steps == 1 && depth > 1 ? ROWS_OF_SECTORS : ROWS_SHARING_SECTORS);
        Decomposition split = decomposition_even(&problem.domain, one_rank);
        plan = plan_create(&split, 0, &layout, 1);
        decomposition_free(&split);
        faces = faces_create(plan, nullptr);
        buffers[BUFFER_ARRAY] = to;
        sweep = {&layout, steps, 0, 1, {box_of_size(size)}, steps == 1 ? faces.local : nullptr,
                 buffers};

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

    template <typename Launch> void report(const std::string &row, Launch launch, int kind) {
        CUDA_CHECK(cudaMemsetAsync(to, 0xFF, layout.elements * sizeof(real), stream));
        const double seconds = best_seconds(launch);
        *mismatches = 0;
        compare<<<dim3(divide_up(edge_cells, 128), edge_cells, edge_cells), 128, 0, stream>>>(
            (const real *)to, (const real *)expected, layout.store[STORE_MAIN].view, edge_cells,
            layout.edge_copies, mismatches);
        CUDA_CHECK(cudaStreamSynchronize(stream));
        const double rate = double(edge_cells * edge_cells * edge_cells) * sweep.steps / seconds;
        fprintf(stderr, "%-64s %6.1f GCell/s %.3f x copy%s\n", row.c_str(), rate / 1e9,
                rate * sizeof(real) * copy_seconds_per_byte, *mismatches ? " WRONG" : "");
        any_wrong |= *mismatches;
        Winner &winner = winners[problem_of<P>()][kind];
        if (rate > winner.rate)
            winner = {rate, row};
    }
};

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
    if (row_of<P>("MARCH", {ROWS, UNROLL, RESIDENT}).find(wanted) == std::string::npos)
        return;
    Trial<P> trial(1);
    const auto launch = [&](MarchShape shape) {
        march_launch<P, MarchCode<ROWS, UNROLL, RESIDENT>>(&trial.kernels, stream, &trial.sweep,
                                                           shape, from, to);
    };
    const MarchShape best = descend({32, 128, 4 * P::radius, 1, 2048}, [&](MarchShape shape) {
        return best_seconds([&] { launch(shape); });
    });
    const std::string row =
        row_of<P>("MARCH", {ROWS, UNROLL, RESIDENT, best.threads_x, best.threads, best.planes,
                            best.prefetch, best.band_kib});
    trial.report(
        row + ")", [&] { launch(best); }, 1);
}

template <typename P, int... NUMBERS> static void tiled() {
    if (row_of<P>("TILED", {NUMBERS...}).find(wanted) == std::string::npos)
        return;
    Trial<P> trial(1);
    const auto launch = [&](TiledShape shape) {
        tiled_launch<P, TiledCode<NUMBERS...>>(&trial.kernels, stream, &trial.sweep, shape, from,
                                               to);
    };
    std::map<double, TiledShape> by_time;
    for (int planes : {6, 8, 12, 16})
        for (int band_kib : {1024, 2048})
            by_time[best_seconds([&] { launch({planes, band_kib}); })] = {planes, band_kib};
    const TiledShape best = by_time.begin()->second;
    trial.report(
        row_of<P>("TILED", {NUMBERS..., best.planes, best.band_kib}) + ")", [&] { launch(best); },
        TILED_ROW);
}

template <typename P, int... NUMBERS> static void fused() {
    using Code = FusedCode<NUMBERS...>;
    const std::string row = row_of<P>("FUSED", {NUMBERS...});
    if (row.find(wanted) == std::string::npos)
        return;
    Trial<P> trial(Code::steps);
    if (!FusedTile<P, Code>::pays(&trial.kernels))
        return;
    fused_load_kernel<P, Code>(&trial.kernels);
    const auto launch = [&](int planes) {
        fused_launch_boxes<P, Code>(&trial.kernels, stream, &trial.sweep, planes, from, to);
    };
    // No taller, since a fused block keeps its SM from kernels with priority.
    std::map<double, int> by_time;
    for (int planes : {16, 24, 32, 64, 128})
        by_time[best_seconds([&] { launch(planes); })] = planes;
    const int best = by_time.begin()->second;
    trial.report(
        row_of<P>("FUSED", {NUMBERS..., best}) + ")", [&] { launch(best); }, Code::steps);
}

template <typename real> static void try_candidates() {
    using Star7 = Traits<real, STENCIL_STAR7, EQUATION_DIFFUSION>;
    using Star13 = Traits<real, STENCIL_STAR13, EQUATION_DIFFUSION>;
    using Star19 = Traits<real, STENCIL_STAR19, EQUATION_DIFFUSION>;
    using Star25 = Traits<real, STENCIL_STAR25, EQUATION_DIFFUSION>;
    using Box27 = Traits<real, STENCIL_BOX27, EQUATION_DIFFUSION>;

    // Rows, unroll, resident threads.
    march<Star7, 2, 1, 1024>();
    march<Star7, 2, 1, 768>();
    march<Star7, 2, 2, 768>();
    march<Star13, 1, 1, 1024>();
    march<Star13, 2, 1, 512>();
    march<Star19, 1, 1, 512>();
    march<Star19, 2, 1, 512>();
    march<Star25, 1, 1, 512>();
    march<Box27, 1, 2, 768>();
    march<Box27, 2, 2, 512>();

    // Warps, rows, unroll, stages.
    tiled<Star19, 8, 2, 1, 3>();
    tiled<Star19, 4, 4, 3, 3>();
    tiled<Star25, 6, 2, 1, 4>();
    tiled<Star25, 4, 4, 1, 3>();

    // Steps, rows, warps, unroll, ahead, reread.
    fused<Star7, 2, 3, 16, 2, 2, 2>();
    fused<Star7, 2, 4, 8, 2, 2, 2>();
    fused<Star7, 3, 3, 12, 4, 2, 2>();
    fused<Star7, 3, 5, 8, 2, 2, 2>();
    fused<Star7, 4, 5, 8, 2, 2, 2>();
    fused<Star7, 4, 5, 8, 3, 2, 2>();
    fused<Star7, 4, 5, 8, 4, 2, 2>();
    fused<Star7, 4, 3, 8, 3, 2, 2>();
    fused<Star13, 2, 3, 12, 1, 2, 2>();
    fused<Star13, 2, 4, 8, 4, 2, 2>();
    fused<Star13, 3, 3, 8, 4, 2, 2>();
    fused<Star19, 2, 4, 8, 1, 2, 3>();
    fused<Box27, 2, 2, 16, 2, 2, 0>();
    fused<Box27, 2, 4, 8, 2, 2, 0>();
    fused<Box27, 3, 3, 8, 2, 2, 0>();
    fused<Box27, 3, 3, 8, 4, 2, 0>();
    fused<Box27, 4, 3, 8, 1, 2, 0>();
}

// Fused steps are listed only if they are faster than going step by step.
static void print_table() {
    printf("// Written by `make tune-kernels` on one %s, for a cube of %lld cells.\n",
           cuda_gpu_select(0).name, (long long)edge_cells);
    for (auto &[problem, by_steps] : winners) {
        const double step_by_step = fmax(by_steps[1].rate, by_steps[TILED_ROW].rate);
        for (const auto &[steps, winner] : by_steps)
            if (winner.rate > (steps > 1 ? step_by_step : 0))
                puts(winner.row.c_str());
    }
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
    fprintf(stderr, "copy: %.0f GB/s\n", 2e-9 / copy_seconds_per_byte);
    try_candidates<double>();
    try_candidates<float>();
    if (any_wrong)
        fatal("a candidate gave wrong values, so there is no table");
    print_table();
    if (fflush(stdout) || ferror(stdout))
        fatal("cannot write the table");
    return STATUS_OK;
}
