// The library as a guest in a caller's program, on three ranks: what it refuses, that it leaks
// nothing, and that it keeps out of the caller's way. It prints nothing unless something fails.
#include "support.h"

#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <sys/mman.h>
#include <time.h>

// The linker sends the library's allocations and communicators through these, to be counted.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
static int64_t alive, failing_start, allocations_left;
static size_t failing_bytes;
#define COUNTED(type, name, parameters, arguments, change)                                         \
    __typeof__(name) __real_##name, __wrap_##name;                                                 \
    type __wrap_##name parameters {                                                                \
        alive += (change);                                                                         \
        return __real_##name arguments;                                                            \
    }
COUNTED(void *, realloc, (void *old, size_t size), (old, size), !old)
COUNTED(void, free, (void *memory), (memory), -(memory != NULL))
COUNTED(int, MPI_Comm_dup, (MPI_Comm comm, MPI_Comm *out), (comm, out), 1)
COUNTED(int, MPI_Comm_split, (MPI_Comm comm, int colour, int key, MPI_Comm *out),
        (comm, colour, key, out), 1)
COUNTED(int, MPI_Comm_split_type, (MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *out),
        (comm, type, key, info, out), 1)
COUNTED(int, MPI_Comm_free, (MPI_Comm * comm), (comm), -1)

__typeof__(calloc) __real_calloc, __wrap_calloc;
void *__wrap_calloc(size_t count, size_t size) {
    if (failing_bytes && count * size == failing_bytes)
        return NULL;
    alive++;
    return __real_calloc(count, size);
}

__typeof__(posix_memalign) __real_posix_memalign, __wrap_posix_memalign;
int __wrap_posix_memalign(void **out, size_t alignment, size_t size) {
    if (allocations_left && !--allocations_left)
        return ENOMEM;
    alive++;
    return __real_posix_memalign(out, alignment, size);
}

__typeof__(MPI_Start) __real_MPI_Start, __wrap_MPI_Start;
int __wrap_MPI_Start(MPI_Request *request) {
    return failing_start ? MPI_ERR_OTHER : __real_MPI_Start(request);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)

#define REFUSED(call, words) EXPECT((call) == HALO_BAD_ARGUMENT && strstr(halo_error(), words))

enum { RANKS = 3, CELLS = 6 * 6 * 6 }; // of a box with its ghosts

static const HaloOptions GOOD = {sizeof GOOD, .grid = {12, 4, 4}, .depth = {1, 1, 1},
                                 .process_grid = {0, 1, 1}};
static int rank;

// The change is made on every rank, or on the last alone.
#define REFUSES_OPTIONS(everywhere, change, words)                                                 \
    do {                                                                                           \
        HaloOptions options = GOOD;                                                                \
        Halo *halo = (Halo *)&options;                                                             \
        if ((everywhere) || rank == RANKS - 1)                                                     \
            (void)(change);                                                                        \
        REFUSED(halo_create(MPI_COMM_WORLD, &options, &halo), words);                              \
        EXPECT(!halo && !alive);                                                                   \
    } while (0)

static void bad_options_are_refused_on_every_rank(void) {
    REFUSES_OPTIONS(false, options.size = 0, "sizeof(HaloOptions)");
    REFUSES_OPTIONS(false, options.grid[1] = 0, "grid[1] is 0");
    REFUSES_OPTIONS(false, options.depth[2] = -1, "depth[2] is -1");
    REFUSES_OPTIONS(false, options.boundary[0] = 9, "boundary[0] is 9");
    REFUSES_OPTIONS(false, options.link_latency_us = NAN, "link_latency_us is");
    REFUSES_OPTIONS(false, options.transport = "pigeon", "not one of auto, mpi, staged");
    REFUSES_OPTIONS(false, options.grid[0] = 15, "grid[0] differs between ranks 0 and 2");
    REFUSES_OPTIONS(false, options.exchange = 2, "exchange is 2");
    REFUSES_OPTIONS(false, options.exchange = HALO_AXES, "exchange differs");
    REFUSES_OPTIONS(false, options.corners = 1, "corners differs");
    REFUSES_OPTIONS(false, options.transport = "staged", "transport differs");
    REFUSES_OPTIONS(false, options.memory = HALO_DEVICE, "memory differs");
    REFUSES_OPTIONS(true, options.split = 3, "split is 3");
    REFUSES_OPTIONS(false, options.graph = 1, "graph differs");
    REFUSES_OPTIONS(false, options.reserve_sms = 4, "reserve_sms differs");
    REFUSES_OPTIONS(true, options.reserve_sms = 4, "reserve_sms: only a GPU");
    REFUSES_OPTIONS(true, options.depth[0] = 5,
                    "deeper than a rank's box: depth 5, but a box is 4");
    REFUSES_OPTIONS(true, options.depth[2] = 65, "over 16 times the 4 cells along z");
    REFUSES_OPTIONS(true, (options.grid[0] = 2, options.depth[0] = 0), "more than its 2 cells");
    REFUSES_OPTIONS(true, options.process_grid[0] = 2, "does not fit 3 ranks");
    REFUSES_OPTIONS(true, options.transport = "ipc", "needs memory = HALO_DEVICE");
    REFUSES_OPTIONS(true, options.memory = HALO_DEVICE, "has no GPU");
    REFUSES_OPTIONS(true, options.grid[0] = options.grid[1] = options.grid[2] = 10000000,
                    "more than 1e+16");

    Halo *halo = NULL;
    REFUSED(halo_create(MPI_COMM_WORLD, rank == 1 ? NULL : &GOOD, &halo), "options are NULL");
    REFUSED(halo_create(MPI_COMM_WORLD, &GOOD, rank == 1 ? NULL : &halo), "nowhere to put");
    REFUSED(halo_create(MPI_COMM_NULL, &GOOD, &halo), "MPI_COMM_NULL");
}

static HaloBox slab(int64_t low, int64_t high) {
    return (HaloBox){{low, 0, 0}, {high, 4, 4}};
}

static void boxes_must_tile_the_grid(void) {
    const int64_t cuts[] = {0, 1, 7, 12};
    const HaloBox own = slab(cuts[rank], cuts[rank + 1]);
    REFUSES_OPTIONS(false, options.box = own, "box of rank 0, from 0,0,0 to 0,0,0, is empty");
    REFUSES_OPTIONS(true, options.box = rank == 2 ? slab(7, 13) : own, "outside the grid");
    REFUSES_OPTIONS(true, options.box = rank == 2 ? slab(7, 11) : own, "end at 11,4,4");
    REFUSES_OPTIONS(true, options.box = rank == 2 ? slab(8, 12) : own, "does not line up");
    REFUSES_OPTIONS(true, options.box = rank == 2 ? slab(6, 12) : own, "does not line up");
    REFUSES_OPTIONS(true, options.box = rank ? slab(1, 12) : own, "there are 3 boxes");
    REFUSES_OPTIONS(true, (options.box = own, options.depth[0] = 2), "a box is 1 thick along x");
    REFUSES_OPTIONS(true, (options.box = own, options.process_grid[1] = 3), "process_grid[1] is 3");
}

// As from a program that was built against an earlier halo.h.
static void what_lies_beyond_shorter_options_is_not_read(void) {
    HaloOptions options = GOOD;
    options.size = offsetof(HaloOptions, reserve_sms);
    options.reserve_sms = -1;
    Halo *halo = NULL;
    OK(halo_create(MPI_COMM_WORLD, &options, &halo));
    OK(halo_free(halo));
}

// As from a program that was built against a later halo.h.
static void longer_options_work_until_they_set_something_new(void) {
    struct {
        HaloOptions known;
        int64_t later;
    } options = {GOOD, 0};
    options.known.size = sizeof options;
    Halo *halo = NULL;
    OK(halo_create(MPI_COMM_WORLD, &options.known, &halo));
    OK(halo_free(halo));
    options.later = 1;
    REFUSED(halo_create(MPI_COMM_WORLD, &options.known, &halo), "newer libhalo");

    // What lies past the end of an older caller's options is not an option.
    options.known.size = offsetof(HaloOptions, exchange);
    options.known.exchange = -1;
    OK(halo_create(MPI_COMM_WORLD, &options.known, &halo));
    OK(halo_free(halo));
}

#define REFUSES_ARRAYS(change, words)                                                              \
    do {                                                                                           \
        HaloArray arrays[] = {{u[0], .value_bytes = 8}, {u[1], .value_bytes = 8}};                 \
        int count = 2;                                                                             \
        const int64_t before = alive;                                                              \
        HaloSet *refused = (HaloSet *)arrays;                                                      \
        if (rank == RANKS - 1)                                                                     \
            (void)(change);                                                                        \
        REFUSED(halo_bind(halo, count, arrays, &refused), words);                                  \
        EXPECT(!refused && alive == before);                                                       \
    } while (0)

static void bad_arrays_are_refused_on_every_rank(Halo *halo) {
    static double u[2][CELLS];
    REFUSES_ARRAYS(arrays[1].data = NULL, "array 1 on rank 2 is NULL");
    REFUSES_ARRAYS(arrays[1].data = (char *)u[1] + 4, "not aligned");
    REFUSES_ARRAYS(arrays[0].value_bytes = 0, "values of 0 bytes");
    REFUSES_ARRAYS(arrays[1].value_bytes = 4,
                   "value_bytes differs between ranks 0 and 2 for array 1");
    REFUSES_ARRAYS(arrays[0].type = HALO_INT64, "type differs");
    REFUSES_ARRAYS(arrays[0].type = HALO_BYTES, "type differs");
    REFUSES_ARRAYS(arrays[0].type = HALO_BYTES + 1, "has type 10");
    REFUSES_ARRAYS((arrays[0].type = HALO_FLOAT64, arrays[0].value_bytes = 12), "its type has 8");
    REFUSES_ARRAYS(arrays[0].components = 2, "components differs");
    REFUSES_ARRAYS(arrays[0].components = -1, "-1 components");
    REFUSES_ARRAYS((arrays[0].components = 2, arrays[0].component_stride = 1),
                   "component_stride 1, too short");
    REFUSES_ARRAYS(arrays[0].stagger[1] = 1, "stagger differs");
    REFUSES_ARRAYS(arrays[0].stagger[1] = 2, "stagger 2 along y");
    REFUSES_ARRAYS(arrays[0].width[2][0] = HALO_NONE, "width differs");
    REFUSES_ARRAYS(arrays[0].width[2][1] = 2, "width 2 on its high z side, but the depth is 1");
    REFUSES_ARRAYS(arrays[0].width[2][1] = -2, "width -2");
    REFUSES_ARRAYS(arrays[0].wall[0][0] = HALO_OPEN, "a wall at only one end of x");
    REFUSES_ARRAYS(arrays[0].wall[0][0] = arrays[0].wall[0][1] = HALO_OPEN, "wall differs");
    REFUSES_ARRAYS(arrays[0].wall[0][0] = 4, "wall 4 on its low x side");
    REFUSES_ARRAYS((arrays[0].value_bytes = 3, arrays[0].wall[0][0] = HALO_DIRICHLET),
                   "cannot negate");
    REFUSES_ARRAYS(memcpy(arrays[0].shape, (int64_t[]){7, 6, 6}, sizeof arrays->shape),
                   "set `stagger`");
    REFUSES_ARRAYS(memcpy(arrays[0].stride, (int64_t[]){1, 4, 36}, sizeof arrays->stride),
                   "too short");
    REFUSES_ARRAYS(memcpy(arrays[0].stride, (int64_t[]){1, 6, 6}, sizeof arrays->stride),
                   "too short");
    REFUSES_ARRAYS(memcpy(arrays[0].shape, (int64_t[]){4, 4, 4}, sizeof arrays->shape),
                   "with its ghosts is 6,6,6");
    REFUSES_ARRAYS(arrays[0].reserved[3] = 1, "reserved");
    // That is how a GPU's memory looks to the host.
    void *unreadable = mmap(NULL, sizeof u, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(unreadable != MAP_FAILED);
    REFUSES_ARRAYS(arrays[1].data = unreadable, "set memory = HALO_DEVICE");
    REFUSES_ARRAYS(count = 0, "use 1 to 64");
    REFUSES_ARRAYS(count = 1, "count differs between ranks");
}

static void a_halo_must_exist_and_fit_the_boxes(void) {
    static double u[13 * 6 * 6];
    HaloOptions options = GOOD;
    Halo *halo = NULL;
    HaloSet *set = NULL;
    memset(options.depth, 0, sizeof options.depth);
    OK(halo_create(MPI_COMM_WORLD, &options, &halo));
    REFUSED(halo_bind(halo, 1, &(HaloArray){u, .value_bytes = 8}, &set), "no halo");
    OK(halo_free(halo));
    options.depth[0] = 4;
    OK(halo_create(MPI_COMM_WORLD, &options, &halo));
    HaloArray faces = {u, 8, .stagger = {1}};
    REFUSED(halo_bind(halo, 1, &faces, &set), "must send 5 points, but the box has 4");
    faces.width[0][1] = 3;
    OK(halo_bind(halo, 1, &faces, &set));
    OK(halo_free(halo));
}

// Only one rank turns to other memory. What it is refused leaves its set as it was.
static void one_rank_can_rebind(Halo *halo) {
    static double u[3][CELLS];
    enum { GHOST = 6 * 6 + 6, FIRST = GHOST + 1, LAST = GHOST + 4 };
    HaloSet *set = NULL;
    for (int i = 0; i < 3; i++)
        u[i][LAST] = 10 * rank + i;
    OK(halo_bind(halo, 2, (HaloArray[]){{u[0], .value_bytes = 8}, {u[1], .value_bytes = 8}}, &set));
    OK(halo_accumulate(set, NULL));
    if (rank == 1) {
        OK(halo_rebind(set, (void *[]){u[2], u[1]}));
        REFUSED(halo_rebind(set, NULL), "is NULL");
        REFUSED(halo_rebind(set, (void *[]){u[0], NULL}), "array 1 on rank 1 is NULL");
        REFUSED(halo_rebind(set, (void *[]){u[0], (char *)u[1] + 4}), "not aligned");
        REFUSED(halo_rebind(set, (void *[]){u[0], u[0]}), "arrays 0 and 1 are the same");
    }
    OK(halo_begin(set, NULL));
    REFUSED(halo_rebind(set, (void *[]){u[0], u[1]}), "halo_end first");
    REFUSED(halo_accumulate(set, NULL), "halo_end first");
    OK(halo_end(set, NULL));
    EXPECT(u[rank == 1 ? 2 : 0][GHOST] == ((double[]){20, 0, 12})[rank]);
    EXPECT(u[rank == 1 ? 0 : 2][GHOST] == 0 && u[0][FIRST] == 0);
    OK(halo_unbind(set));

    const HaloArray twice[] = {{u[0], .value_bytes = 8}, {u[rank == 1 ? 0 : 1], .value_bytes = 8}};
    OK(halo_bind(halo, 2, twice, &set));
    REFUSED(halo_accumulate(set, NULL), "arrays 0 and 1 are the same");
    OK(halo_unbind(set));
}

static void call_back(const HaloBox *box, void *stream, void *set) {
    (void)box, (void)stream;
    REFUSED(halo_exchange(set, NULL), "must not call");
}

static void calls_out_of_turn_are_refused_and_harm_nothing(Halo *halo) {
    static double u[CELLS];
    HaloSet *set = NULL;
    const HaloTimes *times = NULL;
    int64_t wrong = -1;
    OK(halo_bind(halo, 1, &(HaloArray){u, .value_bytes = 8}, &set));
    REFUSED(halo_exchange(NULL, NULL), "set is NULL");
    REFUSED(halo_end(set, NULL), "halo_begin first");
    OK(halo_begin(set, NULL));
    REFUSED(halo_begin(set, NULL), "halo_end first");
    REFUSED(halo_unbind(set), "halo_end first");
    OK(halo_end(set, NULL));
    EXPECT(halo_step(set, rank == 1 ? NULL : call_back, set, NULL) ==
           (rank == 1 ? HALO_BAD_ARGUMENT : HALO_OK));
    REFUSED(halo_measure(set, rank == 1 ? NULL : call_back, set, NULL, &times), "is NULL");
    OK(halo_measure(set, call_back, set, NULL, &times));

    u[6 * 6 + 6] += rank == 2; // the ghost before the first owned cell
    EXPECT(halo_check(set, NULL, &wrong) == HALO_WRONG_GHOSTS && wrong == 1);
    EXPECT(strstr(halo_error(), "component 0 of array 0 at (7, 0, 0) on rank 2"));
    OK(halo_begin(set, NULL)); // halo_free lets this one end
}

// Ranks 0 and 2 share a second handle, and the caller listens to every message on its communicator.
static void handles_and_the_callers_messages_stay_apart(void) {
    static double u[2][8 * 6 * 6];
    MPI_Comm part;
    MPI_Request own;
    Halo *halo[2] = {NULL};
    HaloSet *set[2] = {NULL};
    int heard = -1, flag = 0;
    MPI_Comm_split(MPI_COMM_WORLD, rank == 1, rank, &part);
    MPI_Irecv(&heard, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &own);
    const int handles = rank == 1 ? 1 : 2;
    for (int i = 0; i < handles; i++) {
        for (size_t cell = 0; cell < COUNT_OF(u[i]); cell++)
            u[i][cell] = (double)cell + 1000 * (rank + RANKS * i);
        OK(halo_create(i ? part : MPI_COMM_WORLD, &GOOD, &halo[i]));
        OK(halo_bind(halo[i], 1, &(HaloArray){u[i], .value_bytes = 8}, &set[i]));
        EXPECT(halo_owned(halo[i]).high[0] - halo_owned(halo[i]).low[0] == (i ? 6 : 4));
    }
    for (int i = 0; i < handles; i++)
        OK(halo_begin(set[i], NULL));
    MPI_Test(&own, &flag, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Send(&rank, 1, MPI_INT, (rank + 1) % RANKS, DIRECTION_SELF + 1, MPI_COMM_WORLD);
    MPI_Wait(&own, MPI_STATUS_IGNORE);
    EXPECT(!flag && heard == (rank + RANKS - 1) % RANKS);
    for (int i = handles - 1; i >= 0; i--) {
        OK(halo_end(set[i], NULL));
        OK(halo_check(set[i], NULL, NULL));
        OK(halo_free(halo[i]));
    }
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(part, &handler);
    EXPECT(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
    MPI_Comm_free(&part);
}

static Halo *two_sets_on_a_slow_link(double latency_us, double u[2][CELLS], HaloSet *set[2]) {
    HaloOptions options = GOOD;
    options.link_latency_us = latency_us;
    Halo *halo = NULL;
    OK(halo_create(MPI_COMM_WORLD, &options, &halo));
    for (int i = 0; i < 2; i++)
        OK(halo_bind(halo, 1, &(HaloArray){u[i], .value_bytes = 8}, &set[i]));
    return halo;
}

// The emulated link holds every message back until a later poll. Rank 0 waits for the second set
// while the others wait for the first, so this ends only if a wait moves both.
static void waiting_for_one_set_moves_the_others(void) {
    static double u[2][CELLS];
    HaloSet *set[2];
    Halo *halo = two_sets_on_a_slow_link(20000, u, set);
    for (int i = 0; i < 2; i++)
        OK(halo_begin(set[i], NULL));
    OK(halo_end(set[rank == 0], NULL));
    OK(halo_end(set[rank != 0], NULL));
    OK(halo_free(halo));
}

static void slow_to_start(const HaloBox *box, void *stream, void *user) {
    (void)box, (void)stream, (void)user;
    nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
}

// A kernel whose time is all in being called costs three times as much with a shell along x.
static void the_cost_of_the_shell_is_not_called_computing(Halo *halo) {
    static double u[CELLS];
    HaloSet *set = NULL;
    const HaloTimes *times = NULL;
    OK(halo_bind(halo, 1, &(HaloArray){u, .value_bytes = 8}, &set));
    OK(halo_measure(set, slow_to_start, NULL, NULL, &times));
    EXPECT(times->size == sizeof *times &&
           times->exposed == times->step_seconds - times->compute_seconds);
    EXPECT(times->split_seconds > times->compute_seconds &&
           strstr(times->findings, "shell_costly: "));
    EXPECT(times->one_piece && strstr(times->findings, "one_piece: "));
    OK(halo_unbind(set));
}

static void count_and_start_slowly(const HaloBox *box, void *stream, void *calls) {
    ++*(int *)calls;
    slow_to_start(box, stream, NULL);
}

// All of its time is in the interior, which is the only box with no cell at x = 0 or 3.
static void slow_inside(const HaloBox *box, void *stream, void *calls) {
    (void)stream;
    ++*(int *)calls;
    if (box->low[0] <= 1 && box->high[0] >= 3)
        nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
}

// How often the kernel is called in the first step after a trial.
static int calls_after_a_trial(HaloKernel *kernel, int split, double latency_us) {
    static double u[CELLS];
    HaloOptions options = GOOD;
    options.split = split;
    options.link_latency_us = latency_us;
    Halo *halo = NULL;
    HaloSet *set = NULL;
    int calls = 0;
    OK(halo_create(MPI_COMM_WORLD, &options, &halo));
    OK(halo_bind(halo, 1, &(HaloArray){u, .value_bytes = 8}, &set));
    for (int step = 0; step <= TRIAL_STEPS; step++) {
        calls = 0;
        OK(halo_step(set, kernel, &calls, NULL));
    }
    OK(halo_free(halo));
    return calls;
}

static void a_step_is_split_only_where_that_pays(void) {
    EXPECT(calls_after_a_trial(count_and_start_slowly, HALO_AUTO, 0) == 1);
    EXPECT(calls_after_a_trial(count_and_start_slowly, HALO_YES, 0) == 3);
    EXPECT(calls_after_a_trial(slow_inside, HALO_AUTO, 20000) == 3);
    EXPECT(calls_after_a_trial(slow_inside, HALO_NO, 20000) == 1);
}

static void add_one(const HaloBox *box, void *stream, void *u) {
    (void)stream;
    for (int64_t z = box->low[2]; z < box->high[2]; z++)
        for (int64_t y = box->low[1]; y < box->high[1]; y++)
            for (int64_t x = box->low[0]; x < box->high[0]; x++)
                ((double(*)[6][6])u)[z + 1][y + 1][x + 1]++;
}

static void a_box_without_an_interior_is_not_told_to_split(void) {
    static double u[CELLS];
    HaloOptions options = GOOD;
    options.grid[0] = 2 * RANKS;
    Halo *halo = NULL;
    HaloSet *set = NULL;
    const HaloTimes *times = NULL;
    OK(halo_create(MPI_COMM_WORLD, &options, &halo));
    OK(halo_bind(halo, 1, &(HaloArray){u, .value_bytes = 8}, &set));
    OK(halo_measure(set, add_one, u, NULL, &times));
    EXPECT(times->one_piece && strstr(times->findings, "No box is thicker than its shell"));
    OK(halo_free(halo));
}

static void measuring_in_place_takes_one_step_or_none(void) {
    static double u[CELLS];
    HaloOptions options = GOOD;
    options.corners = 1;
    Halo *halo = NULL;
    HaloSet *set = NULL;
    const HaloTimes *times = NULL;
    for (int i = 0; i < CELLS; i++)
        u[i] = 1;
    OK(halo_create(MPI_COMM_WORLD, &options, &halo));
    OK(halo_bind(halo, 1, &(HaloArray){u, .value_bytes = 8}, &set));
    failing_bytes = rank == 1 ? sizeof u : 0;
    EXPECT(halo_measure(set, add_one, u, NULL, &times) == HALO_UNAVAILABLE && !times);
    failing_bytes = 0;
    OK(halo_measure(set, add_one, u, NULL, &times));
    for (int i = 0; i < CELLS; i++)
        EXPECT(u[i] == 2);
    OK(halo_free(halo));
}

// The link holds the other set's messages until the measuring is under way.
static void measuring_keeps_an_exchange_that_has_begun(void) {
    static double u[2][CELLS];
    HaloSet *set[2];
    const HaloTimes *times = NULL;
    Halo *halo = two_sets_on_a_slow_link(1000, u, set);
    for (int i = 0; i < CELLS; i++)
        u[0][i] = rank;
    OK(halo_accumulate(set[1], NULL));
    OK(halo_begin(set[0], NULL));
    OK(halo_measure(set[1], add_one, u[1], NULL, &times));
    OK(halo_end(set[0], NULL));
    OK(halo_check(set[0], NULL, NULL));
    EXPECT(times->accumulate_seconds >= 1e-3);
    OK(halo_free(halo));
}

static void buffers_that_cannot_be_had_leave_the_handle_whole(Halo *halo) {
    static double u[CELLS];
    HaloSet *set = NULL;
    const int64_t before = alive;
    for (int nth = 1; nth <= 3; nth++) { // the staging buffer, then each mailbox
        allocations_left = rank == 1 ? nth : 0;
        EXPECT(halo_bind(halo, 1, &(HaloArray){u, .value_bytes = 8}, &set) == HALO_UNAVAILABLE);
        EXPECT(strstr(halo_error(), "rank 1 on") && !set && alive == before);
    }
    OK(halo_bind(halo, 1, &(HaloArray){u, .value_bytes = 8}, &set));
    allocations_left = rank == 1 ? 2 : 0;
    EXPECT(halo_accumulate(set, NULL) == HALO_UNAVAILABLE);
    OK(halo_accumulate(set, NULL));
    OK(halo_unbind(set));
    EXPECT(alive == before);
}

static void a_failed_mpi_call_is_a_status_that_stays(void) {
    static double u[CELLS];
    Halo *halo = NULL;
    HaloSet *set = NULL;
    OK(halo_create(MPI_COMM_WORLD, &GOOD, &halo));
    OK(halo_bind(halo, 1, &(HaloArray){u, .value_bytes = 8}, &set));
    failing_start = true;
    EXPECT(halo_exchange(set, NULL) == HALO_FAILED &&
           strstr(halo_error(), "halo_exchange: MPI_Start failed"));
    failing_start = false;
    EXPECT(halo_end(set, NULL) == HALO_FAILED && strstr(halo_error(), "MPI_Start failed"));
    EXPECT(halo_free(halo) == HALO_FAILED);
}

int main(int argc, char **argv) {
    Halo *halo = NULL;
    REFUSED(halo_create(MPI_COMM_WORLD, &GOOD, &halo), "between MPI_Init and MPI_Finalize");
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    HaloOptions on_gpu = GOOD;
    on_gpu.memory = HALO_DEVICE;
    REFUSED(halo_create(MPI_COMM_WORLD, &on_gpu, &halo), "has no GPU");
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW); // as Fortran programs often do
    alive = 0; // the CUDA runtime keeps what it took for that first call
    bad_options_are_refused_on_every_rank();
    boxes_must_tile_the_grid();
    longer_options_work_until_they_set_something_new();
    what_lies_beyond_shorter_options_is_not_read();
    OK(halo_create(MPI_COMM_WORLD, &GOOD, &halo));
    EXPECT(alive > 0);
    bad_arrays_are_refused_on_every_rank(halo);
    one_rank_can_rebind(halo);
    buffers_that_cannot_be_had_leave_the_handle_whole(halo);
    the_cost_of_the_shell_is_not_called_computing(halo);
    calls_out_of_turn_are_refused_and_harm_nothing(halo);
    OK(halo_free(halo));
    a_halo_must_exist_and_fit_the_boxes();
    a_step_is_split_only_where_that_pays();
    a_box_without_an_interior_is_not_told_to_split();
    handles_and_the_callers_messages_stay_apart();
    waiting_for_one_set_moves_the_others();
    measuring_in_place_takes_one_step_or_none();
    measuring_keeps_an_exchange_that_has_begun();
    EXPECT(alive == 0);
    a_failed_mpi_call_is_a_status_that_stays();
    OK(halo_create(MPI_COMM_SELF, &GOOD, &halo));
    MPI_Finalize();
    REFUSED(halo_free(halo), "between MPI_Init and MPI_Finalize");
    return 0;
}
