// Seeded random grids, splits, walls and array layouts. Each value names its cell, so what every
// element must hold afterwards follows from the definition alone, padding included.
//
//     random_cases host|device TRANSPORT FIRST_SEED END_SEED [RESERVE_SMS]
#include "support.h"

enum { MOST_ARRAYS = 3, UNTOUCHED = 0x55 };

typedef struct {
    HaloArray array;
    int64_t first, elements; // the element of `array.data` in the allocation, and its size
    char *memory, *source;   // on the device: the bound array, and what the kernel copies into it
    char *blank;             // zeros, on the device too
    char *expected;
} Array;

typedef struct {
    HaloOptions options;
    Halo *halo;
    Box owned;
    int count;
    Array arrays[MOST_ARRAYS];
    int64_t computed;
    bool consumes; // the kernel clears what it has copied, so a second step would go wrong
} Case;

static uint64_t state;

static int draw(int choices) {
    state = splitmix64(state);
    return (int)(state % (uint64_t)choices);
}

static void draw_grid(HaloOptions *options, const Comm *comm) {
    int parts[AXES] = {1, 1, 1}, position = comm->ranks - 1 - comm->rank; // not the library's order
    for (int left = comm->ranks, factor = 2; left > 1; factor++)
        for (; left % factor == 0; left /= factor)
            parts[draw(AXES)] *= factor;
    const int split = draw(3); // the library's, the library's as asked, or the caller's own
    const int flat = draw(2 * AXES), large = draw(4) ? 4 : 45;
    for (int axis = 0; axis < AXES; axis++) {
        options->depth[axis] = axis == flat ? 0 : 1 + draw(3);
        options->boundary[axis] = draw(2) ? HALO_PERIODIC : draw(HALO_OPEN + 1);
        options->shell[axis] = draw(2) * draw(6);
        options->process_grid[axis] = split == 1 ? parts[axis] : 0;
        for (int part = 0; part < parts[axis]; part++) {
            const int64_t low = options->grid[axis];
            options->grid[axis] +=
                larger(options->depth[axis], 1) + (axis == flat ? 0 : draw(large));
            if (split == 2 && part == position % parts[axis]) {
                options->box.low[axis] = low;
                options->box.high[axis] = options->grid[axis];
            }
        }
        position /= parts[axis];
    }
    options->corners = draw(2);
    options->loopback = comm->ranks == 1 ? draw(4) : draw(2);
    options->exchange = draw(2) ? HALO_AXES : HALO_DIRECT;
}

// Any order of axes, with padding, gaps between cells and axes that run backwards.
static Array draw_array(const Case *test, int64_t value_bytes) {
    Array drawn = {.array.value_bytes = value_bytes, .elements = 1};
    const int plain = !draw(4), first_axis = plain ? 0 : draw(AXES), turn = plain ? 1 : 1 + draw(2);
    for (int i = 0; i < AXES; i++) {
        const int axis = (first_axis + i * turn) % AXES;
        const int64_t cells = box_size(test->owned, axis) + 2L * test->options.depth[axis];
        const int64_t stride = drawn.elements + (plain ? 0 : draw(2) * draw(3));
        const bool backwards = !plain && !draw(5);
        drawn.array.stride[axis] = backwards ? -stride : stride;
        drawn.first += backwards ? stride * (cells - 1) : 0;
        drawn.elements = stride * cells;
    }
    return drawn;
}

// False if the exchange leaves that local cell alone. The bits are never a plain number's, so that
// only a true copy keeps them: they are a signalling NaN's.
static bool bits_of(const Case *test, int array, const int64_t cell[AXES], uint64_t *bits) {
    const bool wide = test->arrays[array].array.value_bytes == 8;
    uint64_t name = (uint64_t)array, sign = 0;
    int outside = 0;
    for (int axis = 0; axis < AXES; axis++) {
        const int64_t size = test->options.grid[axis];
        const int boundary = test->options.boundary[axis];
        int64_t index = test->owned.low[axis] + cell[axis];
        outside += cell[axis] < 0 || cell[axis] >= box_size(test->owned, axis);
        if (boundary == HALO_PERIODIC) {
            index = (index + size) % size;
        } else if (index < 0 || index >= size) {
            if (boundary == HALO_OPEN)
                return false;
            index = index < 0 ? -1 - index : 2 * size - 1 - index;
            sign ^= boundary == HALO_DIRICHLET;
        }
        name = splitmix64(name) + (uint64_t)index;
    }
    name = splitmix64(name) >> 43 | 1;
    *bits = wide ? sign << 63 | 0x7FF0000000000000U | name : sign << 31 | 0x7F800000U | name;
    return outside <= 1 || test->options.corners;
}

static View view_of(const Case *test, const Array *array) {
    const int64_t *stride = array->array.stride;
    const int32_t *depth = test->options.depth;
    View view = {array->first, {stride[0], stride[1], stride[2]}, 0};
    view.origin = view_index(&view, depth[0], depth[1], depth[2]);
    return view;
}

// The whole allocation, with the owned cells set and, if asked, the ghosts.
static char *contents(const Case *test, int index, bool ghosts) {
    const Array *array = &test->arrays[index];
    const size_t bytes = (size_t)array->array.value_bytes;
    const View view = view_of(test, array);
    char *values = memset(allocate((size_t)array->elements, bytes), UNTOUCHED,
                          (size_t)array->elements * bytes);
    Box cells;
    for (int axis = 0; axis < AXES; axis++) {
        cells.low[axis] = ghosts ? -test->options.depth[axis] : 0;
        cells.high[axis] = box_size(test->owned, axis) - cells.low[axis];
    }
    for (int64_t i = 0; i < box_cells(cells); i++) {
        const Box cell = box_chunk(cells, 1, i);
        uint64_t bits = 0;
        if (bits_of(test, index, cell.low, &bits))
            memcpy(values + view_starting_at(view, cell).origin * (int64_t)bytes, &bits, bytes);
    }
    return values;
}

static void copy_box(const Case *test, const Array *array, Box box, void *stream, char *from,
                     char *to) {
    Device *device = test->halo->device;
    const int64_t bytes = array->array.value_bytes;
    const View view = view_of(test, array);
    const Piece piece = piece_between(&(Layout){.variables = 1, .value_bytes = (int)bytes}, box,
                                      BUFFER_ARRAY, view, BUFFER_ARRAY + 1, view);
    void *buffers[BUFFERS] = {[BUFFER_ARRAY] = from, to};
    if (test->options.memory == HALO_DEVICE)
        device->move(device, lane_of(device, stream), &piece, 1, buffers);
    for (int64_t i = 0; test->options.memory == HALO_HOST && i < box_cells(box); i++) {
        const int64_t at = view_starting_at(view, box_chunk(box, 1, i)).origin * bytes;
        memcpy(to + at, from + at, (size_t)bytes);
    }
}

static void copy_cells(const HaloBox *cells, void *stream, void *user) {
    Case *test = user;
    const Box box = box_from(cells);
    test->computed += box_cells(box);
    for (const Array *array = test->arrays; array < test->arrays + test->count; array++) {
        copy_box(test, array, box, stream, array->source, array->memory);
        if (test->consumes)
            copy_box(test, array, box, stream, array->blank, array->source);
    }
}

static size_t bytes_of(const Array *array) {
    return (size_t)(array->elements * array->array.value_bytes);
}

static HaloSet *bind_arrays(Case *test) {
    Device *device = test->halo->device;
    HaloArray bound[MOST_ARRAYS];
    const int64_t value_bytes = draw(2) ? 8 : 4;
    const uint64_t shared = state;
    state += (uint64_t)test->halo->machine.comm.rank; // each rank has layouts of its own
    for (int i = 0; i < test->count; i++) {
        Array *array = &test->arrays[i];
        *array = draw_array(test, value_bytes);
        array->memory = device->allocate(device, MEMORY_DEVICE, bytes_of(array));
        array->source = device->allocate(device, MEMORY_DEVICE, bytes_of(array));
        array->blank = device->allocate(device, MEMORY_DEVICE, bytes_of(array));
        array->array.data = array->memory + array->first * value_bytes;
        array->expected = contents(test, i, true);
        char *owned = contents(test, i, false);
        device->copy(device, LANE_CALLER, array->source, owned, bytes_of(array));
        wait_for_stream(device);
        free(owned);
        bound[i] = array->array;
    }
    state = shared;
    HaloSet *set = NULL;
    OK(halo_bind(test->halo, test->count, bound, &set));
    return set;
}

// The kernel also changes its sources, which are bound as another set.
static void measure_in_place(Case *test, HaloSet *set) {
    HaloArray sources[MOST_ARRAYS];
    for (int i = 0; i < test->count; i++) {
        sources[i] = test->arrays[i].array;
        sources[i].data = test->arrays[i].source + test->arrays[i].first * sources[i].value_bytes;
    }
    HaloSet *other = NULL;
    const HaloTimes *times = NULL;
    test->consumes = true;
    OK(halo_bind(test->halo, test->count, sources, &other));
    OK(halo_measure(set, copy_cells, test, NULL, &times));
    EXPECT(times->step_seconds > 0 && times->compute_seconds > 0 && times->findings);
    OK(halo_unbind(other));
}

// One of four ways to fill the ghosts, from arrays that have none.
static void run_way(Case *test, HaloSet *set, int way) {
    Device *device = test->halo->device;
    for (const Array *array = test->arrays; array < test->arrays + test->count; array++) {
        device->set_bytes(device, array->memory, UNTOUCHED, bytes_of(array));
        if (way < 2)
            device->copy(device, LANE_CALLER, array->memory, array->source, bytes_of(array));
    }
    if (test->options.memory == HALO_HOST)
        wait_for_stream(device);
    test->computed = 0;
    if (way == 0) {
        OK(halo_exchange(set, NULL));
    } else if (way == 1) {
        OK(halo_begin(set, NULL));
        for (int done = 0; !done;)
            OK(halo_progress(set, &done));
        OK(halo_end(set, NULL));
    } else if (way == 2) {
        // Enough steps for a trial of both forms, and for the choice that follows it.
        const int steps = 1 + draw(2) * (TRIAL_STEPS + BATCHES_AHEAD + 1);
        for (int step = 0; step < steps; step++)
            OK(halo_step(set, copy_cells, test, NULL));
        EXPECT(engine_info(set->engine)->graphs ||
               test->computed == steps * box_cells(test->owned));
    } else {
        measure_in_place(test, set);
    }
    for (const Array *array = test->arrays; array < test->arrays + test->count; array++) {
        char *found = allocate(bytes_of(array), 1);
        device->copy(device, LANE_CALLER, found, array->memory, bytes_of(array));
        wait_for_stream(device);
        size_t right = 0;
        while (right < bytes_of(array) && found[right] == array->expected[right])
            right++;
        if (right < bytes_of(array))
            fatal("way %d: byte %zu of array %d is %02hhx, not %02hhx", way, right,
                  (int)(array - test->arrays), found[right], array->expected[right]);
        free(found);
    }
    OK(halo_check(set, NULL, NULL));
}

static void run_case(const Comm *comm, int memory, const char *transport, int reserve_sms,
                     bool measure) {
    Case test = {.options = {sizeof test.options, .memory = memory, .transport = transport,
                             .cuda_aware = getenv("HALOAPP_FAULT") ? HALO_YES : HALO_AUTO,
                             .reserve_sms = reserve_sms},
                 .count = 1 + draw(MOST_ARRAYS)};
    draw_grid(&test.options, comm);
    test.options.split = draw(3);
    test.options.graph = !measure && draw(2); // that kernel changes its work
    OK(halo_create(comm->mpi, &test.options, &test.halo));
    EXPECT(test.halo->device->reserved_sms >= reserve_sms);
    const HaloBox owned = halo_owned(test.halo);
    test.owned = box_from(&owned);
    EXPECT(!test.options.box.high[0] || memcmp(&owned, &test.options.box, sizeof owned) == 0);
    HaloSet *set = bind_arrays(&test);
    for (int round = 0; round < 4; round++)
        run_way(&test, set, round < 3 ? round : measure ? 3 : draw(3));
    OK(halo_unbind(set));
    for (const Array *array = test.arrays; array < test.arrays + test.count; array++) {
        test.halo->device->release(test.halo->device, MEMORY_DEVICE, array->memory);
        test.halo->device->release(test.halo->device, MEMORY_DEVICE, array->source);
        test.halo->device->release(test.halo->device, MEMORY_DEVICE, array->blank);
        free(array->expected);
    }
    OK(halo_free(test.halo));
}

int main(int argc, char **argv) {
    const Comm comm = start(&argc, &argv);
    EXPECT(argc == 5 || argc == 6);
    const int reserve_sms = argc == 6 ? (int)strtol(argv[5], NULL, 10) : 0;
    const uint64_t first = strtoull(argv[3], NULL, 10), end = strtoull(argv[4], NULL, 10);
    for (uint64_t seed = first; seed < end; seed++) {
        state = seed;
        if (comm.rank == 0)
            printf("seed %d\n", (int)seed);
        fflush(stdout);
        run_case(&comm, strcmp(argv[1], "host") == 0 ? HALO_HOST : HALO_DEVICE, argv[2],
                 reserve_sms, seed == first);
    }
    return MPI_Finalize();
}
