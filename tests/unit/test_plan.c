// Carries out every rank's plan in one process, on a field whose values name their cells.
#include "box_support.h"
#include "config_support.h"

#include "halo/landing.h"
#include "halo/passes.h"

#include <stdlib.h>

enum { MOST_RANKS = 8 };

typedef struct {
    Config config;
    Decomposition split;
    HaloPlan *plan[MOST_RANKS];
    double *field[MOST_RANKS], *sent[MOST_RANKS][DIRECTIONS];
} World;

// What a local cell should hold, ghost or not. Never 0, which marks a cell as not yet written.
static double value_of(const World *world, int rank, Box cell, int variable) {
    double name = variable, sign = 1;
    for (int axis = 0; axis < AXES; axis++) {
        const int64_t size = world->config.grid[axis];
        const Boundary boundary = world->config.boundary[axis];
        int64_t index = world->plan[rank]->box.low[axis] + cell.low[axis];
        if (boundary == BOUNDARY_PERIODIC) {
            index = (index + size) % size;
        } else if (index < 0 || index >= size) {
            index = index < 0 ? -1 - index : 2 * size - 1 - index;
            sign *= boundary == BOUNDARY_DIRICHLET ? -1 : 1;
        }
        name = 100 * name + (double)index;
    }
    return sign * (name + 1);
}

static double *element(double *memory, View view, Box cell, int variable) {
    return memory + view_starting_at(view, cell).origin + variable * view.variable_stride;
}

static void carry_out(const World *world, const Pieces *pieces, double *const buffers[]) {
    const int variables = world->config.variables;
    for (const Piece *piece = pieces->piece; piece < pieces->piece + pieces->count; piece++) {
        const Box cells = box_of_size(piece->size);
        for (int64_t i = 0; i < variables * box_cells(cells); i++) {
            const Box cell = box_cell(cells, i / variables);
            const double from =
                *element(buffers[piece->from_buffer], piece->from, cell, i % variables);
            double *to = element(buffers[piece->to_buffer], piece->to, cell, i % variables);
            assert_true(from != 0 && *to == 0);
            *to = piece->negate ? -from : from;
        }
    }
}

static void fill(World *world, int rank) {
    const HaloPlan *plan = world->plan[rank];
    const Box owned = box_of_size(plan->layout->size);
    double *field = world->field[rank] = allocate((size_t)plan->layout->elements, sizeof *field);
    for (int variable = 0; variable < world->config.variables; variable++)
        for (int64_t i = 0; i < box_cells(owned); i++)
            *element(field, plan->layout->store[STORE_MAIN].view, box_cell(owned, i), variable) =
                value_of(world, rank, box_cell(owned, i), variable);
    carry_out(world, &plan->edge_copies, (double *[BUFFERS]){[BUFFER_ARRAY] = field});
}

// A direction's pieces get no other direction's buffers.
static void pack(World *world, int rank, const Copies *copies) {
    const HaloPlan *plan = world->plan[rank];
    FOR_EACH_DIRECTION(direction, plan->messages) {
        double *buffers[BUFFERS] = {[BUFFER_ARRAY] = world->field[rank]};
        world->sent[rank][direction] = allocate(plan->neighbour[direction].send_bytes, 1);
        buffers[BUFFER_MESSAGE + direction] = world->sent[rank][direction];
        buffers[BUFFER_NEIGHBOUR + direction] = world->field[plan->neighbour[direction].peer];
        const int first = copies->pack_start[direction];
        carry_out(world,
                  &(Pieces){copies->pack_start[direction + 1] - first, copies->pack.piece + first},
                  buffers);
    }
}

static void receive(const World *world, int rank, Directions directions, double *buffers[]) {
    const HaloPlan *plan = world->plan[rank];
    FOR_EACH_DIRECTION(direction, directions) {
        const int peer = plan->neighbour[direction].peer, back = direction_opposite(direction);
        assert_int_equal(world->plan[peer]->neighbour[back].peer, rank);
        assert_int_equal(world->plan[peer]->neighbour[back].send_bytes,
                         plan->neighbour[direction].receive_bytes);
        buffers[BUFFER_MESSAGE + direction] = world->sent[peer][back];
    }
}

static void relay(World *world, int rank, int number) {
    const Round *rounds = world->plan[rank]->round;
    double *buffers[BUFFERS] = {0};
    for (int earlier = 0; earlier < number; earlier++)
        receive(world, rank, rounds[earlier].messages, buffers);
    FOR_EACH_DIRECTION(direction, rounds[number].messages) {
        buffers[BUFFER_MESSAGE + direction] = world->sent[rank][direction];
    }
    carry_out(world, &rounds[number].relay, buffers);
}

static void unpack(World *world, int rank, const Pieces *local, const Copies *copies) {
    double *buffers[BUFFERS] = {[BUFFER_ARRAY] = world->field[rank]};
    carry_out(world, local, buffers);
    receive(world, rank, world->plan[rank]->messages, buffers);
    carry_out(world, &copies->unpack, buffers);
}

static void check_ghosts(const World *world, int rank) {
    const Layout *layout = world->plan[rank]->layout;
    const int last = world->config.variables - 1;
    for (int direction = 0; direction < DIRECTIONS; direction++) {
        if (direction_axes(direction) > 1 && !config_domain(&world->config).corners)
            continue;
        const Box layer =
            box_outer_layer(box_of_size(layout->size), direction, world->split.domain.depth);
        // Only a pack reads the y and z ghosts of an edge store's owned columns.
        const bool read = world->plan[rank]->messages || direction == DIRECTION_SELF ||
                          direction_step(direction, AXIS_X);
        for (const Store *store = layout->store; store < layout->store + (read ? STORES : 1);
             store++) {
            const Box cells = box_intersect(layer, store->cells);
            for (int64_t i = 0; i < box_cells(cells); i++)
                assert_true(*element(world->field[rank], store->view, box_cell(cells, i), last) ==
                            value_of(world, rank, box_cell(cells, i), last));
        }
    }
}

static World world_create(const char *settings, int ranks) {
    World world = {.config = command_of(settings).config};
    Error error;
    if (!config_split(&world.config, ranks, NULL, &world.split, &error))
        fail_msg("%s: %s", settings, error.text);
    for (int rank = 0; rank < ranks; rank++)
        world.plan[rank] = config_plan(&world.config, &world.split, rank);
    return world;
}

static void world_free(World *world) {
    for (int rank = 0; rank < world->split.ranks; rank++) {
        plan_free(world->plan[rank]);
        free(world->field[rank]);
        for (int direction = 0; direction < DIRECTIONS; direction++)
            free(world->sent[rank][direction]);
    }
    decomposition_free(&world->split);
}

// Groups of `reach` ranks land their messages among themselves, as with `ipc_ranks`.
static Copies landing_within(const World *world, int rank, int reach) {
    const HaloPlan *plan = world->plan[rank];
    static Unpacking theirs[DIRECTIONS];
    Directions landing = 0;
    FOR_EACH_DIRECTION(direction, plan->messages) {
        const int peer = plan->neighbour[direction].peer, back = direction_opposite(direction);
        if (peer / reach != rank / reach)
            continue;
        const Pieces *all = &world->plan[peer]->copies.unpack;
        size_t pieces = 0;
        for (int i = 0; i < all->count; i++)
            pieces += all->piece[i].from_buffer == BUFFER_MESSAGE + back;
        assert_in_range(pieces, 1, COUNT_OF(theirs->piece));
        theirs[direction] = unpacking_of(world->plan[peer], back);
        landing |= 1U << direction;
    }
    const Copies copies = landing_create(plan, landing, theirs);
    for (int i = 0; i < copies.unpack.count; i++)
        assert_false(landing >> (copies.unpack.piece[i].from_buffer - BUFFER_MESSAGE) & 1);
    return copies;
}

// As a sweep does, from the cells that it has just computed. Every face has a place.
static void store_faces(World *world, int rank, Faces *faces) {
    const HaloPlan *plan = world->plan[rank];
    double *buffers[BUFFERS] = {[BUFFER_ARRAY] = world->field[rank]};
    FOR_EACH_DIRECTION(direction, plan->messages) {
        buffers[BUFFER_MESSAGE + direction] = world->sent[rank][direction];
        buffers[BUFFER_NEIGHBOUR + direction] = world->field[plan->neighbour[direction].peer];
    }
    for (Piece *face = faces->all; face < faces->all + FACES; face++) {
        assert_true(face->variables || plan->layout->edge_copies);
        face->from = view_starting_at(plan->layout->store[STORE_MAIN].view, piece_cells(face));
        carry_out(world, &(Pieces){1, face}, buffers);
    }
}

// The spare columns of x ghosts are padding, and make their sectors whole.
static void check_spare_columns(const HaloPlan *plan, const Pieces *pieces) {
    const Layout *layout = plan->layout;
    const View *view = &layout->store[STORE_MAIN].view;
    for (const Piece *piece = pieces->piece; piece < pieces->piece + pieces->count; piece++) {
        if (!piece->spare[0] && !piece->spare[1])
            continue;
        const int64_t step = piece->to.stride[AXIS_X], row = view->stride[AXIS_Y];
        const int64_t first = piece->to.origin - piece->spare[0] * step,
                      last = piece->to.origin + (piece->size[AXIS_X] + piece->spare[1] - 1) * step;
        const int64_t x = ((smaller(first, last) - view->origin) % row + row) % row;
        assert_int_equal(llabs(last - first) + 1, layout->x_margin);
        assert_true(x == layout->size[AXIS_X] || x == row - layout->x_margin);
    }
}

// Must leave every element as the plain exchange did, the padding too.
static void check_short_cuts(const char *settings, const World *plain, int reach) {
    const int ranks = plain->split.ranks;
    World world = world_create(settings, ranks);
    Copies copies[MOST_RANKS];
    Faces faces[MOST_RANKS];
    const bool sweep_packs = !world.plan[0]->layout->edge_copies;
    for (int rank = 0; rank < ranks; rank++)
        fill(&world, rank);
    for (int rank = 0; rank < ranks; rank++) {
        copies[rank] = landing_within(&world, rank, reach);
        faces[rank] = faces_create(world.plan[rank], sweep_packs ? &copies[rank] : NULL);
        pack(&world, rank, sweep_packs ? &faces[rank].rest : &copies[rank]);
        store_faces(&world, rank, &faces[rank]);
    }
    for (int rank = 0; rank < ranks; rank++) {
        unpack(&world, rank, &faces[rank].local_rest,
               sweep_packs ? &faces[rank].rest : &copies[rank]);
        assert_memory_equal(world.field[rank], plain->field[rank],
                            layout_bytes(world.plan[rank]->layout));
        copies_free(&copies[rank]);
        faces_free(&faces[rank]);
    }
    world_free(&world);
}

static World plain_exchange(const char *settings, int ranks) {
    World world = world_create(settings, ranks);
    for (int rank = 0; rank < ranks; rank++) {
        fill(&world, rank);
        pack(&world, rank, &world.plan[rank]->copies);
    }
    for (int round = 0; round < world.plan[0]->rounds; round++)
        for (int rank = 0; rank < ranks; rank++)
            relay(&world, rank, round);
    for (int rank = 0; rank < ranks; rank++)
        unpack(&world, rank, &world.plan[rank]->local_ghosts, &world.plan[rank]->copies);
    return world;
}

static void check_plain(const char *settings, int ranks) {
    World world = plain_exchange(settings, ranks);
    for (int rank = 0; rank < ranks; rank++) {
        check_ghosts(&world, rank);
        check_spare_columns(world.plan[rank], &world.plan[rank]->local_ghosts);
        check_spare_columns(world.plan[rank], &world.plan[rank]->copies.unpack);
    }
    world_free(&world);
}

static void check_landing(const char *settings, int ranks) {
    World plain = plain_exchange(settings, ranks);
    if (plain.plan[0]->rounds == 1)
        check_short_cuts(settings, &plain, ranks);
    if (plain.plan[0]->rounds == 1 && ranks > 2)
        check_short_cuts(settings, &plain, 2);
    world_free(&plain);
}

static void for_each_plan(void (*check)(const char *settings, int ranks)) {
    const char *const kinds[] = {"periodic", "dirichlet", "neumann"};
    const char *const halos[] = {"stencil=star7",
                                 "stencil=box27|halo_depth=2|variables=2",
                                 "stencil=star19",
                                 "stencil=star19|backend=cuda|variables=2",
                                 "stencil=box27|backend=cuda|equation=wave",
                                 "fuse=3|placement=shuffle",
                                 "stencil=box27|halo_depth=2|variables=2|exchange=axes",
                                 "fuse=3|exchange=axes"};
    const struct {
        int ranks;
        const char *settings;
    } splits[] = {{1, "grid=3,4,5"},
                  {1, "grid=7,3,4|loopback=on"},
                  {3, "grid=17,4,3|process_grid=3,1,1"},
                  {4, "grid=9,7,6|process_grid=1,2,2"},
                  {8, "grid=7,6,7|process_grid=2,2,2"}};
    for (int walls = 0; walls < 27; walls++)
        for (size_t halo = 0; halo < sizeof halos / sizeof *halos; halo++)
            for (size_t split = 0; split < sizeof splits / sizeof *splits; split++) {
                char settings[200];
                snprintf(settings, sizeof settings, "boundary=%s,%s,%s|%s|%s", kinds[walls % 3],
                         kinds[walls / 3 % 3], kinds[walls / 9], halos[halo],
                         splits[split].settings);
                check(settings, splits[split].ranks);
            }
}

static void every_ghost_is_written_once_and_right(void **state) {
    (void)state;
    for_each_plan(check_plain);
}

static void landing_and_stored_faces_fill_the_same_ghosts(void **state) {
    (void)state;
    for_each_plan(check_landing);
}

// In a box one cell thick, both edge stores hold both x faces: the most pieces there can be.
static void the_thinnest_boxes_can_land_their_messages(void **state) {
    (void)state;
    const char *const boxes[] = {"stencil=box27|grid=1,2,1|process_grid=1,2,1",
                                 "stencil=box27|grid=2,1,1|process_grid=2,1,1|boundary=dirichlet",
                                 "stencil=box27|grid=3,1,2|process_grid=2,1,1|loopback=on",
                                 "stencil=star25|grid=9,4,4|process_grid=2,1,1|boundary=neumann"};
    for (size_t i = 0; i < COUNT_OF(boxes); i++) {
        check_plain(boxes[i], 2);
        check_landing(boxes[i], 2);
    }
}

static void only_the_neighbours_that_are_needed_get_a_message(void **state) {
    (void)state;
    const struct {
        const char *settings;
        int ranks, messages;
    } cases[] = {{"", 1, 0},
                 {"loopback=on", 1, 6},
                 {"loopback=on|fuse=2", 1, 26},
                 {"stencil=box27|process_grid=2,2,2", 8, 26},
                 {"stencil=box27|process_grid=1,2,2", 4, 8},
                 {"stencil=box27|process_grid=2,2,2|boundary=neumann", 8, 7},
                 {"stencil=box27|process_grid=2,2,2|exchange=axes", 8, 6},
                 {"fuse=2|process_grid=2,1,2|exchange=axes", 4, 4},
                 {"fuse=2|process_grid=2,2,2|boundary=neumann|exchange=axes", 8, 3}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        World world = world_create(cases[i].settings, cases[i].ranks);
        assert_int_equal(__builtin_popcount(world.plan[0]->messages), cases[i].messages);
        world_free(&world);
    }
}

// Each pass covers what the later ones read, and the last leaves the sends to the boundary lane.
static void check_passes(const HaloPlan *plan, int radius, int steps, Passes passes) {
    for (int pass = 0; pass < passes.count; pass++) {
        const Sweep *bulk = &passes.bulk[pass], *boundary = &passes.boundary[pass];
        steps -= bulk->steps;
        const Box needed = box_grow(box_of_size(plan->layout->size), steps * radius);
        const Box around = box_grow(needed, 1);
        for (int64_t i = 0; i < box_cells(around); i++)
            assert_int_equal(
                boxes_holding(bulk->box, bulk->box_count, box_cell(around, i)) +
                    boxes_holding(boundary->box, boundary->box_count, box_cell(around, i)),
                boxes_holding(&needed, 1, box_cell(around, i)));
        FOR_EACH_DIRECTION(direction, plan->messages) {
            assert_false(boxes_holding(
                bulk->box, bulk->box_count,
                box_inner_layer(box_of_size(plan->layout->size), direction, plan->domain.depth)));
        }
    }
    assert_int_equal(steps, 0);
}

static void the_two_lanes_share_out_every_fused_pass(void **state) {
    (void)state;
    const char *const boxes[] = {"grid=6,11,12|loopback=on", "grid=25,22,13|loopback=on",
                                 "grid=9,30,7|loopback=on|boundary=neumann,periodic,neumann",
                                 "grid=7"};
    for (size_t i = 0; i < sizeof boxes / sizeof *boxes; i++) {
        char settings[200];
        snprintf(settings, sizeof settings, "stencil=star13|fuse=3|%s", boxes[i]);
        World world = world_create(settings, 1);
        for (int steps = 1; steps <= 3; steps++) {
            const HaloPlan *plan = world.plan[0];
            const Passes ways[] = {plan_passes(plan, 2, steps, NULL),
                                   plan_passes(plan, 2, steps, (int64_t[]){32, 7, 1}),
                                   plan_tiled_pass(plan, steps, (int64_t[]){4, 7, 1})};
            for (size_t way = 0; way < COUNT_OF(ways); way++) {
                check_passes(plan, 2, steps, ways[way]);
                check_passes(plan, 2, steps, passes_in_one_piece(ways[way]));
            }
        }
        world_free(&world);
    }
}

static void a_box_within_its_shells_tiles_is_one_piece(void **state) {
    (void)state;
    World world = world_create("fuse=4|grid=64,80,64|loopback=on", 1);
    Passes passes = plan_tiled_pass(world.plan[0], 4, (int64_t[]){28, 32, 8});
    assert_memory_equal(passes.bulk->box, (&(Box){{28, 32, 8}, {56, 64, 56}}), sizeof(Box));
    passes = plan_tiled_pass(world.plan[0], 4, (int64_t[]){32, 32, 8});
    assert_int_equal(passes.count, 1);
    assert_int_equal(passes.bulk->box_count, 0);
    assert_int_equal(passes.boundary->box_count, 1);
    assert_int_equal(box_cells(passes.boundary->box[0]), 64 * 80 * 64);
    world_free(&world);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_ghost_is_written_once_and_right),
        cmocka_unit_test(landing_and_stored_faces_fill_the_same_ghosts),
        cmocka_unit_test(the_thinnest_boxes_can_land_their_messages),
        cmocka_unit_test(only_the_neighbours_that_are_needed_get_a_message),
        cmocka_unit_test(a_box_within_its_shells_tiles_is_one_piece),
        cmocka_unit_test(the_two_lanes_share_out_every_fused_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
