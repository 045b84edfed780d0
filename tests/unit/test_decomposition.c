#include "config_support.h"

#include "grid/decomposition.h"
#include "util/text.h"

static Decomposition split_of(const char *arguments, int ranks, const int *host_of_rank) {
    Command command = command_of(arguments);
    Decomposition split;
    Error error;
    if (!config_split(&command.config, ranks, host_of_rank, &split, &error))
        fail_msg("%s: %s", arguments, error.text);
    return split;
}

typedef struct {
    int ranks;
    const char *arguments, *expected;
} Case;

static void auto_takes_the_cheapest_or_the_most_cubic_split(void **state) {
    (void)state;
    static const Case cases[] = {
        {1, "", "1,1,1"},
        {2, "", "1,1,2"},
        {8, "", "1,2,4"}, // as many bytes as 2,2,2, but no x face is sent
        {8, "boundary=neumann", "2,2,2"},
        {64, "", "4,4,4"},
        {8, "grid=4096,16,16", "8,1,1"},
        {7, "grid=70,13,11", "7,1,1"},
        {12, "process_grid=0,3,0", "1,3,4"},
        {4, "grid=16,4,4|stencil=star25", "4,1,1"},
        {100000, "grid=8000,10000,10000", "40,50,50"},
        {2, "grid_per_rank=8", "1,1,2"},
        {8, "grid_per_rank=512,4,4", "2,2,2"},
        {12, "grid_per_rank=8", "2,2,3"},
        {16, "grid_per_rank=8|process_grid=0,0,1", "4,4,1"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        Decomposition split = split_of(cases[i].arguments, cases[i].ranks, NULL);
        const int *parts = split.process_grid;
        const Phrase got = text_triple((int64_t[]){parts[0], parts[1], parts[2]});
        assert_string_equal(got.text, cases[i].expected);
        decomposition_free(&split);
    }
}

static void the_config_is_resolved(void **state) {
    (void)state;
    Config config = command_of("grid_per_rank=8,9,10|stencil=star13|fuse=2").config;
    Decomposition split;
    Error error;
    assert_true(config_split(&config, 6, NULL, &split, &error));
    assert_true(config.grid[0] == 8 && config.grid[1] == 18 && config.grid[2] == 30);
    assert_true(config.process_grid[2] == 3 && config.halo_depth == 4);
    assert_int_equal(config_value(&config, KEY_GRID_PER_RANK).kind, VALUE_ABSENT);
    decomposition_free(&split);
}

static void a_split_that_cannot_work_is_refused_with_its_fix(void **state) {
    (void)state;
    static const Case cases[] = {
        {4, "stencil=star25|grid=10,16,16|process_grid=4,1,1",
         "process_grid: the halo is deeper than a rank's box: depth 4, but split 4,1,1 leaves a "
         "box "
         "2 thick along x; use process_grid = 1,2,2, or a grid of at least 16 along x"},
        {1, "stencil=star25|grid=8,3,8", "use a grid of at least 4 along y"},
        {11, "grid=8", "use fewer ranks"},
        {2, "grid_per_rank=3|fuse=4", "a smaller fuse, or a grid_per_rank of at least 4"},
        {1, "grid=8|halo_depth=9", "a smaller halo_depth"},
        {4, "process_grid=2,2,2", "needs 8 ranks, but the job has 4"},
        {8, "process_grid=3,0,0", "needs a multiple of 3 ranks"},
        {2, "process_grid=1e7", "needs 1000000000000000000000 ranks"},
        {2, "grid_per_rank=1,1,1e7", "20,000,000 cells along z"},
        {1000, "grid_per_rank=1e5", "overflow"},
        {1, "link_latency_us=1", "sends no message"},
        {1, "link_bandwidth_gbs=1|loopback=on|boundary=neumann", "sends no message"},
        {2, "graph=on", "use transport = ipc, nccl or nvshmem"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        Config config = command_of(cases[i].arguments).config;
        Decomposition split;
        Error error;
        const bool ok = config_split(&config, cases[i].ranks, NULL, &split, &error);
        assert_refused(cases[i].arguments, ok, &error, cases[i].expected);
    }
}

static void assert_neighbours_touch(const Decomposition *split, int rank) {
    const Box box = decomposition_box(split, rank);
    for (int direction = 0; direction < DIRECTIONS; direction++) {
        const int peer = decomposition_neighbour(split, rank, direction);
        const Box ghosts = box_outer_layer(box, direction, (int64_t[]){1, 1, 1});
        const bool wall =
            ghosts.low[AXIS_Y] < 0 || ghosts.high[AXIS_Y] > split->domain.grid[AXIS_Y];
        assert_int_equal(peer == NO_RANK, wall);
        if (wall)
            continue;
        assert_int_equal(decomposition_neighbour(split, peer, direction_opposite(direction)), rank);
        const Box other = decomposition_box(split, peer);
        for (int axis = 0; axis < AXES; axis++) {
            const int64_t cell =
                (ghosts.low[axis] + split->domain.grid[axis]) % split->domain.grid[axis];
            assert_in_range(cell, other.low[axis], other.high[axis] - 1);
        }
    }
}

static void boxes_tile_the_grid_and_neighbours_touch(void **state) {
    (void)state;
    for (int ranks = 1; ranks <= 18; ranks++) {
        Decomposition split = split_of(
            "grid=17,13,11|placement=shuffle|boundary=periodic,neumann,periodic", ranks, NULL);
        int64_t cells = 0;
        for (int rank = 0; rank < ranks; rank++) {
            const Box box = decomposition_box(&split, rank);
            cells += box_cells(box);
            for (int axis = 0; axis < AXES; axis++)
                assert_in_range(
                    box_size(box, axis) - split.domain.grid[axis] / split.process_grid[axis], 0, 1);
            for (int other = 0; other < rank; other++)
                assert_int_equal(box_cells(box_intersect(box, decomposition_box(&split, other))),
                                 0);
            assert_neighbours_touch(&split, rank);
        }
        assert_int_equal(cells, 17 * 13 * 11);
        decomposition_free(&split);
    }
}

// The mean over ranks. Also checks that each rank has a position of its own.
static double faces_on_host(const char *arguments, int ranks, int per_host, bool round_robin) {
    int *host = allocate((size_t)ranks, sizeof *host), faces = 0;
    for (int rank = 0; rank < ranks; rank++)
        host[rank] = round_robin ? rank % (ranks / per_host) : rank / per_host;
    Decomposition split = split_of(arguments, ranks, host);
    for (int rank = 0; rank < ranks; rank++) {
        assert_int_equal(split.rank_at[split.position_of[rank]], rank);
        for (int direction = 0; direction < DIRECTIONS; direction++)
            faces += direction_axes(direction) == 1 &&
                     host[decomposition_neighbour(&split, rank, direction)] == host[rank];
    }
    decomposition_free(&split);
    free(host);
    return (double)faces / ranks;
}

static void a_host_gets_a_compact_block(void **state) {
    (void)state;
    // In a 2 x 2 x 2 block each rank has three faces inside; in a row of eight, under two.
    assert_true(faces_on_host("grid_per_rank=8", 4096, 8, false) == 3);
    assert_true(faces_on_host("grid_per_rank=8", 4096, 8, true) == 3);
    assert_true(faces_on_host("grid_per_rank=8", 100000, 8, false) == 3);
    assert_true(faces_on_host("grid_per_rank=8", 125, 8, false) >= 2); // the last host has five
    assert_true(faces_on_host("grid_per_rank=8|placement=shuffle", 4096, 8, false) < 0.1);
}

static void a_shuffle_follows_its_seed(void **state) {
    (void)state;
    Decomposition splits[] = {split_of("placement=shuffle|seed=1", 64, NULL),
                              split_of("placement=shuffle|seed=1", 64, NULL),
                              split_of("placement=shuffle|seed=2", 64, NULL)};
    assert_memory_equal(splits[0].rank_at, splits[1].rank_at, 64 * sizeof(int));
    assert_memory_not_equal(splits[0].rank_at, splits[2].rank_at, 64 * sizeof(int));
    for (size_t i = 0; i < COUNT(splits); i++)
        decomposition_free(&splits[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(auto_takes_the_cheapest_or_the_most_cubic_split),
        cmocka_unit_test(the_config_is_resolved),
        cmocka_unit_test(a_split_that_cannot_work_is_refused_with_its_fix),
        cmocka_unit_test(boxes_tile_the_grid_and_neighbours_touch),
        cmocka_unit_test(a_host_gets_a_compact_block),
        cmocka_unit_test(a_shuffle_follows_its_seed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
