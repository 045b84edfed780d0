#include "halo/plan.h"

#include <stdlib.h>
#include <string.h>

// Where the ghosts on one side of one axis come from.
typedef enum { SIDE_MESSAGE, SIDE_WRAP, SIDE_MIRROR, SIDE_NEGATED_MIRROR, SIDE_OPEN } Side;

typedef struct {
    Side of[AXES][2]; // low, high
    int round[AXES];  // of the messages along each axis
} Sides;

// A block of ghosts, as the cells that it copies and how.
typedef struct {
    Box cells;
    int message; // whose receive box holds the cells; DIRECTION_SELF: the owned box does
    bool mirrored[AXES], negate, open;
} GhostSource;

static Sides find_sides(const Decomposition *split, int rank) {
    static const Side walls[] = {[BOUNDARY_DIRICHLET] = SIDE_NEGATED_MIRROR,
                                 [BOUNDARY_NEUMANN] = SIDE_MIRROR,
                                 [BOUNDARY_OPEN] = SIDE_OPEN};
    Sides sides;
    for (int axis = 0; axis < AXES; axis++) {
        sides.round[axis] = decomposition_round_of(split, axis);
        for (int high = 0; high < 2; high++) {
            const int face = direction_of_face(axis, 2 * high - 1);
            if (decomposition_neighbour(split, rank, face) == NO_RANK)
                sides.of[axis][high] = walls[split->domain.boundary[axis]];
            else
                sides.of[axis][high] =
                    decomposition_sends_along(split, axis) ? SIDE_MESSAGE : SIDE_WRAP;
        }
    }
    return sides;
}

static int round_of(const Sides *sides, int direction) {
    int round = 0;
    for (int axis = 0; axis < AXES; axis++)
        if (direction_step(direction, axis))
            round = sides->round[axis];
    return round;
}

// The message that brings the cells of the neighbour in a direction: that of their last round.
static int carrier_of(const Sides *sides, int direction) {
    int step[AXES] = {0};
    for (int axis = 0; axis < AXES; axis++)
        if (sides->round[axis] == round_of(sides, direction))
            step[axis] = direction_step(direction, axis);
    return direction_of(step);
}

// The owned box, and the ghosts that messages have brought before a round.
static Box known_before(const HaloPlan *plan, const Sides *sides, int round) {
    Box box = box_of_size(plan->layout->size);
    for (int axis = 0; axis < AXES; axis++) {
        const int64_t depth = sides->round[axis] < round ? plan->domain.depth[axis] : 0;
        box.low[axis] -= sides->of[axis][0] == SIDE_MESSAGE ? depth : 0;
        box.high[axis] += sides->of[axis][1] == SIDE_MESSAGE ? depth : 0;
    }
    return box;
}

// An edge or corner that is partly at a wall, or wraps around, needs no message of its own: it is
// a copy of cells that the message along its other axes brings.
static GhostSource ghost_source(const HaloPlan *plan, const Sides *sides, int direction,
                                Box ghosts) {
    GhostSource source = {.cells = ghosts};
    int message[AXES] = {0};
    for (int axis = 0; axis < AXES; axis++) {
        const int step = direction_step(direction, axis);
        const int64_t size = box_size(plan->box, axis), twice_wall = step > 0 ? 2 * size : 0;
        const Side side = sides->of[axis][step > 0];
        if (!step || side == SIDE_MESSAGE) {
            message[axis] = step;
        } else if (side == SIDE_WRAP) {
            source.cells.low[axis] -= step * size;
            source.cells.high[axis] -= step * size;
        } else {
            source.cells.low[axis] = twice_wall - ghosts.high[axis];
            source.cells.high[axis] = twice_wall - ghosts.low[axis];
            source.mirrored[axis] = true;
            source.negate ^= side == SIDE_NEGATED_MIRROR;
            source.open |= side == SIDE_OPEN;
        }
    }
    source.message = carrier_of(sides, direction_of(message));
    return source;
}

// One array's part of a message. An x face runs along y, as the edge stores do.
static View message_view(const HaloPlan *plan, int array, Box box, int direction) {
    View view = view_packed(box, plan->layout->edge_copies && direction_step(direction, AXIS_X));
    for (int earlier = 0; earlier < array; earlier++)
        view.origin += plan->layout[earlier].variables * view.variable_stride;
    return view;
}

void add_piece(Pieces *list, Piece piece) {
    if (!box_cells(box_of_size(piece.size)))
        return;
    list->piece = grow(list->piece, (size_t)list->count, sizeof piece);
    list->piece[list->count++] = piece;
}

// Columns next to an x face come from an edge store, the only place with their x neighbours.
static void plan_pack(HaloPlan *plan, int array, int direction) {
    const Layout *layout = &plan->layout[array];
    const Box send = plan->neighbour[direction].send;
    const int64_t columns = layout->size[AXIS_X];
    const int64_t edge = layout->edge_copies ? plan->domain.depth[AXIS_X] : 0;
    const int64_t cuts[] = {0, edge, larger(edge, columns - edge), columns};
    const int stores[] = {STORE_LOW_EDGE, STORE_MAIN, STORE_HIGH_EDGE};
    for (int part = 0; part < STORES; part++) {
        Box cells = box_intersect(send, box_of_size(layout->size));
        cells.low[AXIS_X] = larger(send.low[AXIS_X], cuts[part]);
        cells.high[AXIS_X] = smaller(send.high[AXIS_X], cuts[part + 1]);
        add_piece(&plan->copies.pack,
                  piece_between(layout, cells, BUFFER_ARRAY + array,
                                layout->store[stores[part]].view, BUFFER_MESSAGE + direction,
                                message_view(plan, array, send, direction)));
    }
}

// The rest of a message is ghosts, which arrived in earlier rounds.
static void plan_relay(HaloPlan *plan, int array, int direction) {
    const Neighbour *to = &plan->neighbour[direction];
    FOR_EACH_DIRECTION(earlier, plan->messages) {
        const Box receive = plan->neighbour[earlier].receive;
        add_piece(&plan->round[to->round].relay,
                  piece_between(
                      &plan->layout[array], box_intersect(to->send, receive),
                      BUFFER_MESSAGE + earlier, message_view(plan, array, receive, earlier),
                      BUFFER_MESSAGE + direction, message_view(plan, array, to->send, direction)));
    }
}

// A store that has all of these owned cells, and if possible the one that they are going to.
static View view_holding(const Layout *layout, Box cells, int preferred) {
    const int order[] = {preferred, STORE_LOW_EDGE, STORE_HIGH_EDGE};
    for (int i = 0; i < STORES; i++)
        if (box_cells(box_intersect(cells, layout->store[order[i]].cells)) == box_cells(cells))
            return layout->store[order[i]].view;
    return layout->store[STORE_MAIN].view;
}

static void plan_ghosts(HaloPlan *plan, const Sides *sides, int array, int direction, int store) {
    const Layout *layout = &plan->layout[array];
    const Box region = box_outer_layer(box_of_size(layout->size), direction, plan->domain.depth);
    const Box ghosts = box_intersect(region, layout->store[store].cells);
    const GhostSource source = ghost_source(plan, sides, direction, ghosts);
    const bool local = source.message == DIRECTION_SELF;
    const View from =
        local ? view_holding(layout, source.cells, store)
              : message_view(plan, array, plan->neighbour[source.message].receive, source.message);

    Piece piece = piece_between(layout, ghosts,
                                local ? BUFFER_ARRAY + array : BUFFER_MESSAGE + source.message,
                                from, BUFFER_ARRAY + array, layout->store[store].view);
    piece.from = view_starting_at(from, source.cells);
    memcpy(piece.corner, source.cells.low, sizeof piece.corner);
    piece.negate = source.negate;
    const int x_step = direction_step(direction, AXIS_X);
    if (x_step && layout->x_margin)
        piece.spare[(x_step > 0) != source.mirrored[AXIS_X]] =
            layout->x_margin - (int)plan->domain.depth[AXIS_X];
    for (int axis = 0; axis < AXES; axis++)
        if (source.mirrored[axis]) {
            piece.to.origin += (piece.size[axis] - 1) * piece.to.stride[axis];
            piece.to.stride[axis] *= -1;
        }
    add_piece(local ? &plan->local_ghosts : &plan->copies.unpack, piece);
}

static void plan_region(HaloPlan *plan, const Sides *sides, int direction, int peer) {
    const int round = round_of(sides, direction);
    const Box known = known_before(plan, sides, round);
    const Box receive = box_outer_layer(known, direction, plan->domain.depth);
    const GhostSource source = ghost_source(plan, sides, direction, receive);
    plan->ghosts |= (Directions)!source.open << direction;
    if (source.message != direction)
        return;
    plan->messages |= 1U << direction;
    plan->round[round].messages |= 1U << direction;
    plan->neighbour[direction] = (Neighbour){
        .peer = peer,
        .round = round,
        .send = box_inner_layer(known, direction, plan->domain.depth),
        .receive = receive,
        .bytes = (size_t)(box_cells(receive) * plan->variables * plan->layout->value_bytes)};
    plan->message_bytes += plan->neighbour[direction].bytes;
    for (int array = 0; array < plan->arrays; array++)
        plan_pack(plan, array, direction);
}

static void plan_array(HaloPlan *plan, const Sides *sides, int array) {
    const Layout *layout = &plan->layout[array];
    const Store *stores = layout->store;
    FOR_EACH_DIRECTION(direction, plan->ghosts) {
        for (int store = 0; store < plan_stores_with(plan, direction); store++)
            plan_ghosts(plan, sides, array, direction, store);
    }
    FOR_EACH_DIRECTION(direction, plan->messages) {
        plan_relay(plan, array, direction);
    }
    for (int edge = STORE_LOW_EDGE; edge <= STORE_HIGH_EDGE; edge++)
        add_piece(&plan->edge_copies,
                  piece_between(layout,
                                box_intersect(box_of_size(layout->size), stores[edge].cells),
                                BUFFER_ARRAY + array, stores[STORE_MAIN].view, BUFFER_ARRAY + array,
                                stores[edge].view));
}

HaloPlan *plan_create(const Decomposition *split, int rank, const Layout *layouts, int arrays) {
    HaloPlan *plan = allocate(1, sizeof *plan);
    *plan = (HaloPlan){.domain = split->domain,
                       .box = decomposition_box(split, rank),
                       .arrays = arrays,
                       .rounds = decomposition_rounds(split),
                       .layout = allocate((size_t)arrays, sizeof *layouts)};
    memcpy(plan->layout, layouts, (size_t)arrays * sizeof *layouts);
    for (int array = 0; array < arrays; array++)
        plan->variables += layouts[array].variables;

    const Sides sides = find_sides(split, rank);
    for (int direction = 0; direction < DIRECTIONS; direction++) {
        if (domain_has_ghosts(&plan->domain, direction))
            plan_region(plan, &sides, direction, decomposition_neighbour(split, rank, direction));
        plan->copies.pack_start[direction + 1] = plan->copies.pack.count;
    }
    for (int array = 0; array < arrays; array++)
        plan_array(plan, &sides, array);
    return plan;
}

void copies_free(Copies *copies) {
    free(copies->pack.piece);
    free(copies->unpack.piece);
}

void plan_free(HaloPlan *plan) {
    for (int round = 0; round < plan->rounds; round++)
        free(plan->round[round].relay.piece);
    copies_free(&plan->copies);
    free(plan->local_ghosts.piece);
    free(plan->edge_copies.piece);
    free(plan->layout);
    free(plan);
}

Piece piece_between(const Layout *layout, Box cells, int from_buffer, View from, int to_buffer,
                    View to) {
    return (Piece){
        .size = {box_size(cells, AXIS_X), box_size(cells, AXIS_Y), box_size(cells, AXIS_Z)},
        .corner = {cells.low[AXIS_X], cells.low[AXIS_Y], cells.low[AXIS_Z]},
        .variables = layout->variables,
        .value_bytes = layout->value_bytes,
        .from_buffer = from_buffer,
        .to_buffer = to_buffer,
        .from = view_starting_at(from, cells),
        .to = view_starting_at(to, cells)};
}

Piece piece_within(Piece piece, Box box) {
    Box part = box_intersect(piece_cells(&piece), box);
    for (int axis = 0; axis < AXES; axis++) {
        piece.size[axis] = box_size(part, axis);
        part.low[axis] -= piece.corner[axis];
        piece.corner[axis] += part.low[axis];
    }
    piece.from = view_starting_at(piece.from, part);
    piece.to = view_starting_at(piece.to, part);
    return piece;
}
