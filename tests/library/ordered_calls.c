// The library's calls around a caller's own stencil, for tests/test_ordering.py to record.
//
//     ordered_calls TRANSPORT step|trial|graph|split|together|reverse direct|axes
#include "physics/kernels.h"
#include "support.h"

enum { ROUNDS = 4 };

static Device *device;
static ProblemKernels *kernels;
static Layout layout;
static char *field[2], *spare;

static void sweep(Lane lane, Box box, int to) {
    const Sweep boxes = {&layout, .steps = 1, .box_count = 1, .box = {box}};
    kernels->step.sweep(&kernels->step, lane, &boxes, field[1 - to], field[to]);
}

static int launches;

static void launch(const HaloBox *box, void *stream, void *to) {
    launches++;
    sweep(lane_of(device, stream), box_from(box), *(int *)to);
}

// Reads and writes a whole array on the caller's stream, so it races with any call that is not
// ordered against that stream.
static void touch(int level) {
    device->copy(device, LANE_CALLER, spare, field[level], layout_bytes(&layout));
    device->copy(device, LANE_CALLER, field[level], spare, layout_bytes(&layout));
}

static void run_round(HaloSet *set[2], const char *calls, int to) {
    static int levels[] = {0, 1};
    if (strcmp(calls, "split") == 0) {
        OK(halo_begin(set[1 - to], NULL));
        sweep(LANE_CALLER, box_grow(box_of_size(layout.size), -1), to);
        OK(halo_end(set[1 - to], NULL));
    } else if (strcmp(calls, "together") == 0) {
        OK(halo_begin(set[0], NULL));
        OK(halo_begin(set[1], NULL));
        OK(halo_end(set[1], NULL));
        touch(1);
        OK(halo_end(set[0], NULL));
        touch(0);
        OK(halo_begin(set[to], NULL));
        OK(halo_end(set[to], NULL));
    } else if (strcmp(calls, "reverse") == 0) {
        OK(halo_accumulate(set[to], NULL));
        OK(halo_accumulate(set[to], NULL));
        touch(to);
        OK(halo_exchange(set[to], NULL));
    } else {
        OK(halo_step(set[to], launch, &levels[to], NULL));
    }
    touch(to);
    touch(1 - to);
}

int main(int argc, char **argv) {
    start(&argc, &argv);
    EXPECT(argc == 4);
    const bool axes = strcmp(argv[3], "axes") == 0, graph = strcmp(argv[2], "graph") == 0;
    // A trial changes between the two forms of a step, and back.
    const int rounds = graph || strcmp(argv[2], "trial") == 0 ? 2 * (TRIAL_STEPS / 2 + 1) : ROUNDS;
    const HaloOptions options = {sizeof options,
                                 {4, 12, axes ? 8 : 4},
                                 {1, 1, 1},
                                 {HALO_NEUMANN},
                                 .corners = 1,
                                 .memory = HALO_DEVICE,
                                 .process_grid = {1, 0, axes ? 2 : 1},
                                 .transport = argv[1],
                                 .cuda_aware = HALO_YES,
                                 .exchange = axes ? HALO_AXES : HALO_DIRECT,
                                 .graph = graph};
    Halo *halo = NULL;
    HaloSet *set[2];
    OK(halo_create(MPI_COMM_WORLD, &options, &halo));
    const HaloBox owned = halo_owned(halo);
    device = halo->device;
    kernels = cuda_kernels_create(
        device, &(Problem){{EQUATION_DIFFUSION, STENCIL_BOX27}, .parameter = 0.1});
    layout = layout_create((int64_t[]){4, owned.high[1] - owned.low[1], 4}, 1, 0, 1, sizeof(double),
                           ROWS_OF_LINES);
    const View *view = &layout.store[STORE_MAIN].view;
    spare = device->allocate(device, MEMORY_DEVICE, layout_bytes(&layout));
    for (int level = 0; level < 2; level++) {
        field[level] = device->allocate(device, MEMORY_DEVICE, layout_bytes(&layout));
        const HaloArray array = {(double *)field[level] + view_index(view, -1, -1, -1),
                                 sizeof(double), .stride = {1, view->stride[1], view->stride[2]}};
        OK(halo_bind(halo, 1, &array, &set[level]));
    }
    for (int round = 0; round < rounds; round++) {
        launches = 0;
        run_round(set, argv[2], round % 2);
    }
    if (graph) { // is replayed, but not for another `user`
        EXPECT(!launches);
        OK(halo_step(set[0], launch, &(int){0}, NULL));
        EXPECT(launches);
        // Nor is it after a rebind, since it holds the arrays' addresses.
        OK(halo_rebind(set[1], &(void *){(double *)field[1] + view_index(view, -1, -1, -1)}));
        launches = 0;
        run_round(set, argv[2], 1);
        EXPECT(launches);
    }
    OK(halo_check(set[0], NULL, NULL));
    touch(0);
    wait_for_stream(device);
    OK(halo_free(halo));
    free(kernels);
    return MPI_Finalize();
}
