// The CPU backend's lanes must behave as streams do. Tiny copies show what ran, and in what order.
#include "cpu/runtime/lanes.h"
#include "physics/kernels.h"
#include "util/clock.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include <cmocka.h>

// No core copies this much in one slice.
enum { LONG_BYTES = 64 << 20, JOBS = 200 };

static Device *cpu;
static Event *events[2];
static char flags[JOBS + 1], *big;
static int queued;

static void start(Priority priority) {
    cpu = cpu_device_create(&(DeviceOptions){.priority = priority, .threads = 1});
    events[0] = cpu->event_create(cpu, true);
    events[1] = cpu->event_create(cpu, true);
    memset(flags, 0, sizeof flags);
    queued = 0;
}

static int stop(void **state) {
    (void)state;
    cpu->event_free(cpu, events[0]);
    cpu->event_free(cpu, events[1]);
    cpu->release(cpu, MEMORY_DEVICE, big);
    big = NULL;
    cpu->free(cpu);
    return 0;
}

// A job that leaves its name in `flags`.
static void queue(Lane lane, const char *name) {
    cpu->copy(cpu, lane, &flags[queued++], name, 1);
}

static void queue_long(Lane lane) {
    big = cpu->allocate(cpu, MEMORY_DEVICE, 2L * LONG_BYTES);
    assert_non_null(big);
    cpu->copy(cpu, lane, big + LONG_BYTES, big, LONG_BYTES);
}

// The names of the jobs in the order in which they run, until none does.
static const char *run_all(void) {
    static char order[JOBS + 1];
    for (int count = 0;; count++) {
        cpu->progress(cpu);
        order[count] = '\0';
        for (int job = 0; job < queued; job++) {
            if (flags[job]) {
                assert_int_equal(order[count], 0); // one job a slice
                order[count] = flags[job];
                flags[job] = 0;
            }
        }
        if (!order[count])
            return order;
    }
}

static void run_until(Event *event) {
    while (!cpu->reached(cpu, event))
        cpu->progress(cpu);
}

static void nothing_runs_before_progress(void **state) {
    (void)state;
    start(PRIORITY_HIGH);
    assert_true(cpu->reached(cpu, events[0]));
    queue(LANE_BULK, "a");
    cpu->record(cpu, LANE_BULK, events[0]);
    assert_false(cpu->reached(cpu, events[0]));
    assert_int_equal(flags[0], 0);
    cpu->progress(cpu);
    assert_int_equal(flags[0], 'a');
    assert_true(cpu->reached(cpu, events[0]));
}

static void a_lane_keeps_its_order_as_its_queue_wraps_and_grows(void **state) {
    (void)state;
    start(PRIORITY_HIGH);
    queue(LANE_BULK, "a");
    assert_string_equal(run_all(), "a");
    char names[JOBS] = "";
    for (int job = 0; job < JOBS - 1; job++) {
        names[job] = (char)('A' + job % 53);
        queue(LANE_BULK, &names[job]);
    }
    assert_string_equal(run_all(), names);
}

static void copies_go_first_and_then_priority_decides(void **state) {
    const char *const expected[] = {
        [PRIORITY_HIGH] = "iobdac", [PRIORITY_EQUAL] = "ioabcd", [PRIORITY_INVERTED] = "ioacbd"};
    for (Priority priority = PRIORITY_HIGH; priority <= PRIORITY_INVERTED; priority++) {
        if (priority != PRIORITY_HIGH)
            stop(state);
        start(priority);
        queue(LANE_BULK, "a");
        queue(LANE_BOUNDARY, "b");
        queue(LANE_BULK, "c");
        queue(LANE_BOUNDARY, "d");
        queue(LANE_COPY_IN, "i");
        queue(LANE_COPY_OUT, "o");
        assert_string_equal(run_all(), expected[priority]);
    }
}

static bool boundary_overtakes_running_bulk(Priority priority) {
    start(priority);
    queue_long(LANE_BULK);
    cpu->record(cpu, LANE_BULK, events[0]);
    cpu->progress(cpu);
    assert_false(cpu->reached(cpu, events[0]));
    queue(LANE_BOUNDARY, "b");
    while (!flags[0])
        cpu->progress(cpu);
    return !cpu->reached(cpu, events[0]);
}

static void high_priority_cuts_into_the_bulk(void **state) {
    (void)state;
    assert_true(boundary_overtakes_running_bulk(PRIORITY_HIGH));
}

static void equal_priority_waits_for_the_bulk(void **state) {
    (void)state;
    assert_false(boundary_overtakes_running_bulk(PRIORITY_EQUAL));
}

static void a_wait_is_for_the_record_before_it(void **state) {
    (void)state;
    start(PRIORITY_HIGH);
    cpu->wait(cpu, LANE_BOUNDARY, events[0]); // never recorded
    queue(LANE_BOUNDARY, "a");
    queue(LANE_BULK, "b");
    cpu->record(cpu, LANE_BULK, events[0]);
    cpu->wait(cpu, LANE_BOUNDARY, events[0]);
    queue(LANE_BOUNDARY, "c");
    queue(LANE_BULK, "d");
    cpu->record(cpu, LANE_BULK, events[0]);
    assert_string_equal(run_all(), "abcd");
}

static void a_chain_of_events_resolves_with_the_work_before_it(void **state) {
    (void)state;
    start(PRIORITY_HIGH);
    Event *brief = cpu->event_create(cpu, false);
    queue(LANE_COPY_IN, "a");
    cpu->record(cpu, LANE_COPY_IN, brief);
    cpu->wait(cpu, LANE_BOUNDARY, brief);
    cpu->event_free(cpu, brief); // still pending, which CUDA allows too
    cpu->record(cpu, LANE_BOUNDARY, events[0]);
    cpu->wait(cpu, LANE_BULK, events[0]);
    cpu->record(cpu, LANE_BULK, events[1]);
    assert_false(cpu->reached(cpu, events[1]));
    cpu->progress(cpu);
    assert_true(cpu->reached(cpu, events[1]));
}

static void events_hold_the_time_at_which_they_were_reached(void **state) {
    (void)state;
    start(PRIORITY_HIGH);
    const struct timespec pause = {.tv_nsec = 5000000};
    const double begin = clock_now();
    cpu->record(cpu, LANE_BULK, events[0]);
    queue(LANE_BULK, "a");
    cpu->record(cpu, LANE_BULK, events[1]);
    assert_int_equal(nanosleep(&pause, NULL), 0);
    cpu->progress(cpu);
    const double end = clock_now();
    assert_int_equal(nanosleep(&pause, NULL), 0);
    cpu->progress(cpu);
    const double seconds = cpu->seconds_between(cpu, events[0], events[1]);
    assert_true(seconds >= 0.005 && seconds <= end - begin);
}

static void arguments_are_copied_when_queued(void **state) {
    (void)state;
    start(PRIORITY_HIGH);
    double from = 3, to = 0;
    Piece piece = {.size = {1, 1, 1},
                   .variables = 1,
                   .value_bytes = sizeof from,
                   .number = NUMBER_FLOAT64,
                   .to_buffer = 1};
    void *buffers[] = {&from, &to};
    cpu->move(cpu, LANE_BULK, &piece, 1, buffers);
    piece.negate = true;
    buffers[1] = NULL;
    from = 5; // but not the data
    cpu->progress(cpu);
    assert_true(to == 5);
}

// Scrambled slices are cut by count, so they measure work.
static int slices_of_sweep(int extra_runs) {
    const Layout layout =
        layout_create((int64_t[]){64, 64, 8}, 1, 2, 1, sizeof(double), ROWS_OF_LINES);
    double *from = cpu->allocate(cpu, MEMORY_DEVICE, 2 * layout.elements * sizeof(double));
    const Sweep sweep = {.layout = &layout,
                         .steps = 1,
                         .extra_runs = extra_runs,
                         .box_count = 1,
                         .box = {box_of_size(layout.size)}};
    ProblemKernels *kernels = cpu_kernels_create(cpu, &(Problem){.parameter = 0.1});
    kernels->step.sweep(&kernels->step, LANE_BULK, &sweep, from, from + layout.elements);
    free(kernels);
    cpu->record(cpu, LANE_BULK, events[0]);
    int slices = 0;
    for (; !cpu->reached(cpu, events[0]); slices++)
        cpu->progress(cpu);
    cpu->release(cpu, MEMORY_DEVICE, from);
    return slices;
}

static void extra_runs_repeat_all_the_work(void **state) {
    (void)state;
    start(PRIORITY_HIGH);
    lanes_scramble(cpu, 1);
    const int once = slices_of_sweep(0);
    assert_true(once > 1);
    assert_int_equal(slices_of_sweep(6), 7 * once);
}

static const char *scrambled_order(uint64_t seed) {
    start(PRIORITY_HIGH);
    lanes_scramble(cpu, seed);
    queue(LANE_BULK, "a");
    cpu->record(cpu, LANE_BULK, events[0]);
    queue(LANE_BULK, "b");
    cpu->wait(cpu, LANE_BOUNDARY, events[0]);
    queue(LANE_BOUNDARY, "c");
    queue(LANE_COPY_OUT, "d");
    const char *order = run_all();
    stop(NULL);
    return order;
}

static void scrambling_finds_every_legal_order_and_no_other(void **state) {
    (void)state;
    const char legal[] = "abcd abdc adbc dabc acbd acdb adcb dacb";
    bool seen[sizeof legal] = {false};
    for (uint64_t seed = 0; seed < 500; seed++) {
        const char *found = strstr(legal, scrambled_order(seed));
        assert_non_null(found);
        assert_memory_equal(found, scrambled_order(seed), 4);
        seen[found - legal] = true;
    }
    for (size_t order = 0; order < sizeof legal; order += 5)
        assert_true(seen[order]);
}

static long peak_kib(void) {
    struct rusage usage;
    assert_int_equal(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_maxrss;
}

static void queues_do_not_grow_in_steady_state(void **state) {
    (void)state;
    start(PRIORITY_HIGH);
    const long before = peak_kib();
    for (int step = 0; step < 100000; step++) {
        cpu->copy(cpu, LANE_BULK, flags, "a", 1);
        cpu->record(cpu, LANE_BULK, events[0]);
        run_until(events[0]);
    }
    assert_in_range(peak_kib() - before, 0, 4096);
}

static void memory_is_zeroed_and_aligned_or_refused(void **state) {
    (void)state;
    start(PRIORITY_HIGH);
    for (size_t bytes = 1; bytes < 20000000; bytes *= 11) {
        char *memory = cpu->allocate(cpu, MEMORY_PINNED, bytes);
        assert_int_equal((uintptr_t)memory % 256, 0);
        assert_true(memory[0] == 0 && memcmp(memory, memory + 1, bytes - 1) == 0);
        cpu->set_bytes(cpu, memory, 0xFF, bytes);
        cpu->release(cpu, MEMORY_PINNED, memory);
    }
    assert_null(cpu->allocate(cpu, MEMORY_DEVICE, SIZE_MAX - 100));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        // First, while the process's peak memory is still low.
        cmocka_unit_test_teardown(queues_do_not_grow_in_steady_state, stop),
        cmocka_unit_test_teardown(nothing_runs_before_progress, stop),
        cmocka_unit_test_teardown(a_lane_keeps_its_order_as_its_queue_wraps_and_grows, stop),
        cmocka_unit_test_teardown(copies_go_first_and_then_priority_decides, stop),
        cmocka_unit_test_teardown(high_priority_cuts_into_the_bulk, stop),
        cmocka_unit_test_teardown(equal_priority_waits_for_the_bulk, stop),
        cmocka_unit_test_teardown(a_wait_is_for_the_record_before_it, stop),
        cmocka_unit_test_teardown(a_chain_of_events_resolves_with_the_work_before_it, stop),
        cmocka_unit_test_teardown(events_hold_the_time_at_which_they_were_reached, stop),
        cmocka_unit_test_teardown(arguments_are_copied_when_queued, stop),
        cmocka_unit_test_teardown(extra_runs_repeat_all_the_work, stop),
        cmocka_unit_test(scrambling_finds_every_legal_order_and_no_other),
        cmocka_unit_test_teardown(memory_is_zeroed_and_aligned_or_refused, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
