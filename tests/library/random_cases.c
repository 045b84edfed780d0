// Seeded random grids, splits, walls and array layouts. Each value names its cell, so what every
// element must hold afterwards follows from the definition alone, padding included. This also runs
// on the emulated GPU; bindings/random_arrays.py draws more kinds of array, but cannot.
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

// What all ranks must agree on.
static HaloArray draw_kind(const Case *test) {
    HaloArray kind = {.value_bytes = draw(2) ? 8 : 4};
    const bool plain = !draw(3);
    for (int axis = 0; axis < AXES && !plain; axis++) {
        const int depth = test->options.depth[axis];
        for (int side = 0; side < 2; side++)
            kind.width[axis][side] = (int8_t)(draw(depth + 2) - 1);
        // The thinnest boxes are as thick as the halo.
        const bool narrow = kind.width[axis][1] && kind.width[axis][1] < depth;
        kind.stagger[axis] = (int8_t)((narrow || !depth) && draw(2));
    }
    return kind;
}

// Any order of axes, with padding, gaps between cells and axes that run backwards.
static Array draw_array(const Case *test, HaloArray kind) {
    Array drawn = {kind, .elements = 1};
    const int plain = !draw(4), first_axis = plain ? 0 : draw(AXES), turn = plain ? 1 : 1 + draw(2);
    for (int i = 0; i < AXES; i++) {
        const int axis = (first_axis + i * turn) % AXES;
        const int64_t cells =
            box_size(test->owned, axis) + 2L * test->options.depth[axis] + kind.stagger[axis];
        const int64_t stride = drawn.elements + (plain ? 0 : draw(2) * draw(3));
        const bool backwards = !plain && !draw(5);
        drawn.array.stride[axis] = backwards ? -stride : stride;
        drawn.first += backwards ? stride * (cells - 1) : 0;
        drawn.elements = stride * cells;
    }
    return drawn;
}

// The array's points that belong to these cells.
static Box points_of(const Case *test, const Array *array, Box cells) {
    for (int axis = 0; axis < AXES; axis++)
        if (test->options.boundary[axis] != HALO_PERIODIC &&
            test->owned.low[axis] + cells.high[axis] == test->options.grid[axis])
            cells.high[axis] += array->array.stagger[axis];
    return cells;
}

// The owned points and, if asked, the ghosts that are wanted.
static Box local_points(const Case *test, const Array *array, bool ghosts) {
    Box box = {{0}, {0}};
    for (int axis = 0; axis < AXES; axis++) {
        int64_t layers[2];
        for (int side = 0; side < 2; side++) {
            const int8_t width = array->array.width[axis][side];
            layers[side] = width ? larger(width, 0) : test->options.depth[axis];
        }
        box.low[axis] = ghosts ? -layers[0] : 0;
        box.high[axis] =
            box_size(test->owned, axis) + (ghosts ? array->array.stagger[axis] + layers[1] : 0);
    }
    return ghosts ? box : points_of(test, array, box);
}

// False if the exchange leaves that local cell alone. The bits are never a plain number's, so that
// only a true copy keeps them: they are a signalling NaN's.
static bool bits_of(const Case *test, int array, const int64_t cell[AXES], uint64_t *bits) {
    const bool wide = test->arrays[array].array.value_bytes == 8;
    uint64_t name = (uint64_t)array, sign = 0;
    const Box owned = local_points(test, &test->arrays[array], false);
    int outside = 0;
    for (int axis = 0; axis < AXES; axis++) {
        const int64_t size = test->options.grid[axis];
        const int boundary = test->options.boundary[axis],
                  centred = !test->arrays[array].array.stagger[axis];
        int64_t index = test->owned.low[axis] + cell[axis];
        outside += cell[axis] < 0 || cell[axis] >= owned.high[axis];
        if (boundary == HALO_PERIODIC) {
            index = (index + size) % size;
        } else if (index < 0 || index > size - centred) {
            if (boundary == HALO_OPEN)
                return false;
            index = (index < 0 ? 0 : 2 * size) - centred - index;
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
    const Box cells = local_points(test, array, ghosts);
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
    box = points_of(test, array, box);
    const Piece piece = piece_between(
        &(Layout){.variables = 1, .value_bytes = (int)bytes, .number = number_of_real(bytes)}, box,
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
    for (int i = 0; i < test->count; i++)
        bound[i] = draw_kind(test);
    const uint64_t shared = state;
    state += (uint64_t)test->halo->machine.comm.rank; // each rank has layouts of its own
    for (int i = 0; i < test->count; i++) {
        Array *array = &test->arrays[i];
        *array = draw_array(test, bound[i]);
        array->memory = device->allocate(device, MEMORY_DEVICE, bytes_of(array));
        array->source = device->allocate(device, MEMORY_DEVICE, bytes_of(array));
        array->blank = device->allocate(device, MEMORY_DEVICE, bytes_of(array));
        array->array.data = array->memory + array->first * bound[i].value_bytes;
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

// The sum of an array's whole numbers, each times the name of the point that it is or copies.
static int64_t weighted_sum(const Case *test, int index, const char *values, bool ghosts) {
    const Array *array = &test->arrays[index];
    const int64_t bytes = array->array.value_bytes;
    const Box cells = local_points(test, array, ghosts);
    int64_t sum = 0;
    for (int64_t i = 0; i < box_cells(cells); i++) {
        const Box cell = box_chunk(cells, 1, i);
        const int64_t at = view_starting_at(view_of(test, array), cell).origin;
        const double value =
            bytes == 8 ? ((const double *)values)[at] : ((const float *)values)[at];
        uint64_t bits = 0;
        if (bits_of(test, index, cell.low, &bits))
            sum +=
                (bits >> (8 * bytes - 1) ? -1 : 1) * (int64_t)(bits % (1 << 21)) * (int64_t)value;
    }
    return comm_sum_count(&test->halo->machine.comm, sum);
}

// As the transpose of the exchange, it moves each ghost's share of that sum to the owned points.
static void check_accumulate(const Case *test, HaloSet *set) {
    Device *device = test->halo->device;
    char *values[MOST_ARRAYS];
    void *others[MOST_ARRAYS];
    int64_t before[MOST_ARRAYS];
    for (int i = 0; i < test->count; i++) {
        const Array *array = &test->arrays[i];
        values[i] = allocate(bytes_of(array), 1);
        for (int64_t at = 0; at < array->elements; at++) {
            const int value = (int)(splitmix64((uint64_t)(at + test->owned.low[at % AXES])) % 9);
            if (array->array.value_bytes == 8)
                ((double *)values[i])[at] = value;
            else
                ((float *)values[i])[at] = (float)value;
        }
        before[i] = weighted_sum(test, i, values[i], true);
        device->copy(device, LANE_CALLER, array->source, values[i], bytes_of(array));
        others[i] = array->source + array->first * array->array.value_bytes;
    }
    if (test->options.memory == HALO_HOST)
        wait_for_stream(device);
    OK(halo_rebind(set, others));
    OK(halo_accumulate(set, NULL));
    for (int i = 0; i < test->count; i++) {
        device->copy(device, LANE_CALLER, values[i], test->arrays[i].source,
                     bytes_of(&test->arrays[i]));
        wait_for_stream(device);
        EXPECT(weighted_sum(test, i, values[i], false) == before[i]);
        free(values[i]);
    }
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
    check_accumulate(&test, set);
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
