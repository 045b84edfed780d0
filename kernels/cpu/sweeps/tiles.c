// Queues a problem's kernels on the CPU's lanes, and cuts each sweep into tiles that fit the cache.
#include "cpu/sweeps/kernels.h"

#include <unistd.h>

enum {
    KIB = 1024,
    MIB = KIB * KIB,
    TILE_ROW_BYTES = 16 * KIB, // the most
    FEWEST_ROWS = 8,           // of a tile, or its margins would outweigh it
    FEWEST_PLANES = 32,        // likewise
    ROWS_PER_MARGIN = 24,
};

typedef struct {
    ProblemKernels base; // first, so that a Kernels * is a CpuKernels *
    const Compiled *code;
    double scale;
    int64_t tile_bytes;   // the cache that a thread's planes may fill
    int64_t stream_bytes; // arrays larger than this will not stay in any cache
} CpuKernels;

typedef struct {
    Task task; // a unit is one plane of a tile
    const Compiled *code;
    void (*add_to_sums)(const SweepArguments *sweep, const Tile *tile);
    SweepArguments arguments;
    Box box;
    int64_t shape[AXES], count[AXES]; // of its tiles
} SweepTask;

_Static_assert(sizeof(SweepTask) <= MAX_TASK_BYTES, "a lane must hold it");

// Tiles start on a cache line, so that no two threads write the same one.
static int64_t first_column(const SweepTask *sweep) {
    return sweep->box.low[AXIS_X] & -(CACHE_LINE / sweep->arguments.layout.value_bytes);
}

static int64_t run_sweep(const Task *task, Range units, bool continues, void *scratch) {
    const SweepTask *sweep = (const SweepTask *)task;
    const int64_t plane = units.begin % sweep->shape[AXIS_Z];
    int64_t index = units.begin / sweep->shape[AXIS_Z];
    Box box;
    for (int axis = 0; axis < AXES; axis++) {
        const int64_t start = axis ? sweep->box.low[axis] : first_column(sweep);
        box.low[axis] = start + index % sweep->count[axis] * sweep->shape[axis];
        box.high[axis] = box.low[axis] + sweep->shape[axis];
        index /= sweep->count[axis];
    }
    const int64_t wanted =
        round_up(divide_up(CALL_CELLS, sweep->shape[AXIS_X] * sweep->shape[AXIS_Y]),
                 planes_at_once(sweep->arguments.radius, sweep->arguments.steps));
    const int64_t planes =
        smaller(smaller(wanted, units.end - units.begin), sweep->shape[AXIS_Z] - plane);
    box.low[AXIS_Z] += plane;
    box.high[AXIS_Z] = box.low[AXIS_Z] + planes;
    const Tile tile = {box_intersect(box, sweep->box), (int)index, continues && plane, scratch};
    if (!box_cells(tile.box))
        return planes;
    sweep->code->sweep(&sweep->arguments, &tile);
    if (sweep->arguments.sums)
        sweep->add_to_sums(&sweep->arguments, &tile);
    return planes;
}

// The most rows for which all the planes that a thread is working on stay in its cache.
static int64_t rows_in_cache(const CpuKernels *cpu, const SweepArguments *sweep,
                             int64_t row_bytes) {
    const int64_t planes = 2 * sweep->radius + planes_at_once(sweep->radius, sweep->steps) +
                           SCRATCH_PLANES * (sweep->steps - 1);
    return cpu->tile_bytes / (planes * (row_bytes + CACHE_LINE)) - 2L * sweep->steps;
}

// Equal parts of at most `most`.
static void cut_axis(SweepTask *sweep, int axis, int64_t size, int64_t most, int64_t multiple) {
    const int64_t parts = larger(1, divide_up(size, most));
    sweep->shape[axis] = larger(1, round_up(divide_up(size, parts), multiple));
    sweep->count[axis] = divide_up(size, sweep->shape[axis]);
}

static void choose_tiles(const CpuKernels *cpu, SweepTask *sweep) {
    const SweepArguments *arguments = &sweep->arguments;
    const int64_t steps = arguments->steps, bytes = arguments->layout.value_bytes;
    // Rows stay as long as they can, for the prefetcher.
    int64_t row_bytes = steps > 1 ? FUSED_ROW_BYTES : TILE_ROW_BYTES;
    while (steps == 1 && rows_in_cache(cpu, arguments, row_bytes) < FEWEST_ROWS)
        row_bytes -= KIB;
    cut_axis(sweep, AXIS_X, sweep->box.high[AXIS_X] - first_column(sweep), row_bytes / bytes,
             CACHE_LINE / bytes);

    // A fused tile computes its margin again, which costs more than spilling into the last cache.
    int64_t rows = rows_in_cache(cpu, arguments, sweep->shape[AXIS_X] * bytes);
    if (steps > 1)
        rows = smaller(larger(rows, ROWS_PER_MARGIN * (steps - 1)), FUSED_ROWS);
    cut_axis(sweep, AXIS_Y, box_size(sweep->box, AXIS_Y), rows, 1);

    // Along z, a thread's tiles cover the slab that it touched first.
    const int64_t planes = box_size(sweep->box, AXIS_Z),
                  threads = lanes_team(cpu->base.device).threads;
    cut_axis(sweep, AXIS_Z, planes,
             larger(FEWEST_PLANES, divide_up(planes * arguments->layout.variables, threads)), 1);
}

// A fused tile computes a margin around itself, a whole cache line of it along x.
static bool tiles(Kernels *kernels, int steps, int64_t thickness[AXES]) {
    const Problem *problem = &((CpuKernels *)kernels)->base.problem;
    thickness[AXIS_X] = 4L * CACHE_LINE / (int64_t)precision_bytes(problem->precision);
    thickness[AXIS_Y] = thickness[AXIS_Z] = 4L * steps;
    return steps > 1 && scheme_fuses(problem->scheme);
}

static void sweep_boxes(Kernels *kernels, Lane lane, const Sweep *sweep, const void *from,
                        void *to) {
    const CpuKernels *cpu = (const CpuKernels *)kernels;
    const Layout *layout = sweep->layout;
    const int64_t row_bytes = layout->store[STORE_MAIN].view.stride[AXIS_Y] * layout->value_bytes;
    if (sweep->sums && sweep->extra_runs) { // only one of the runs may add to it
        Sweep extra = *sweep, last = *sweep;
        extra.sums = NULL;
        extra.extra_runs--;
        last.extra_runs = 0;
        sweep_boxes(kernels, lane, &extra, from, to);
        sweep_boxes(kernels, lane, &last, from, to);
        return;
    }
    // A step in place has just read each line that it writes, and a sum is about to.
    const bool streaming = (int64_t)layout_bytes(layout) > cpu->stream_bytes &&
                           row_bytes % CACHE_LINE == 0 && !cpu->base.weights.origin && !sweep->sums;
    const VectorKernels *vectors = vector_kernels(cpu->base.problem.precision);
    const bool iterative = equation_stepping(cpu->base.problem.scheme.equation) == ITERATIVE;
    for (const Box *box = sweep->box; box < sweep->box + sweep->box_count; box++) {
        if (!box_cells(*box))
            continue;
        SweepTask task = {
            .task = {.bytes = box_cells(*box) * layout->variables * layout->value_bytes,
                     .extra_runs = sweep->extra_runs,
                     .scratch_bytes = sweep->steps > 1 ? SCRATCH_BYTES : 0,
                     .run = run_sweep},
            .code = cpu->code,
            .add_to_sums = iterative ? vectors->dot : vectors->largest,
            .arguments = {cpu->scale, stencil_radius(cpu->base.problem.scheme.stencil),
                          sweep->steps, streaming, *layout, from, to, cpu->base.weights,
                          sweep->sums},
            .box = *box};
        choose_tiles(cpu, &task);
        task.task.units =
            layout->variables * box_cells(box_of_size(task.count)) * task.shape[AXIS_Z];
        lanes_add(cpu->base.device, lane, &task.task, sizeof task);
    }
    lanes_launch(cpu->base.device);
}

static void compute_faces(Kernels *kernels, Lane lane, const Piece *pieces, int count,
                          void *const buffers[]) {
    const CpuKernels *cpu = (const CpuKernels *)kernels;
    cpu_move_with(cpu->base.device, lane, pieces, count, buffers, cpu->code->face, cpu->scale);
}

static int64_t cache_bytes(int level, int64_t least, int64_t most) {
    int64_t bytes = 0; // unknown on most Arm systems, and outside glibc
#ifdef _SC_LEVEL2_CACHE_SIZE
    bytes = sysconf(level == 2 ? _SC_LEVEL2_CACHE_SIZE : _SC_LEVEL3_CACHE_SIZE);
#endif
    return larger(least, smaller(bytes, most));
}

ProblemKernels *cpu_kernels_create(Device *device, const Problem *problem) {
    const Scheme scheme = problem->scheme;
    CpuKernels *cpu = allocate(1, sizeof *cpu);
    *cpu = (CpuKernels){
        .base = {{sweep_boxes, tiles, .compute_faces = compute_faces},
                 device,
                 *problem,
                 cpu_visit,
                 cpu_vectors,
                 cpu_combine},
        .code = &(problem->precision == PRECISION_SINGLE
                      ? compiled_single
                      : compiled_double)[scheme.equation][scheme.stencil][simd_chosen()],
        .scale = problem_scale(problem),
        // A larger L2 cache tends to serve two hardware threads, even where a VM shows only one.
        .tile_bytes = cache_bytes(2, 512L * KIB, MIB) * 3 / 4,
        .stream_bytes = cache_bytes(3, 8L * MIB, 8L * MIB * lanes_team(device).threads)};
    return &cpu->base;
}
