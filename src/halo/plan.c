#include "halo/plan.h"

#include <stdlib.h>

// Where the ghosts on one side of one axis come from.
typedef enum { SIDE_MESSAGE, SIDE_WRAP, SIDE_MIRROR, SIDE_NEGATED_MIRROR } Side;

typedef struct {
    Side of[AXES][2]; // low, high
} Sides;

// A block of ghosts, as the cells that it copies and how.
typedef struct {
    Box cells;
    int message; // whose receive box holds the cells; DIRECTION_SELF: the owned box does
    bool mirrored[AXES], negate;
} GhostSource;

static Sides find_sides(const Config *config, const Decomposition *split, int rank) {
    Sides sides;
    for (int axis = 0; axis < AXES; axis++)
        for (int high = 0; high < 2; high++) {
            Side *side = &sides.of[axis][high];
            if (decomposition_neighbour(split, rank, direction_of_face(axis, 2 * high - 1)) ==
                NO_RANK)
                *side = config->boundary[axis] == BOUNDARY_DIRICHLET ? SIDE_NEGATED_MIRROR
                                                                     : SIDE_MIRROR;
            else
                *side = decomposition_sends_along(split, config, axis) ? SIDE_MESSAGE : SIDE_WRAP;
        }
    return sides;
}

// An edge or corner that is partly at a wall, or wraps around, needs no message of its own: it is
// a copy of cells that the message along its other axes brings.
static GhostSource ghost_source(const Layout *layout, const Sides *sides, int direction,
                                Box ghosts) {
    GhostSource source = {.cells = ghosts};
    int message[AXES] = {0};
    for (int axis = 0; axis < AXES; axis++) {
        const int step = direction_step(direction, axis);
        const int64_t size = layout->size[axis], twice_wall = step > 0 ? 2 * size : 0;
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
        }
    }
    source.message = direction_of(message);
    return source;
}

static View message_view(const Layout *layout, Box box, int direction) {
    return view_packed(box, layout->edge_copies && direction_step(direction, AXIS_X));
}

static void add_piece(Pieces *list, Piece piece) {
    if (!box_cells(box_of_size(piece.size)))
        return;
    list->piece = realloc(list->piece, (size_t)(list->count + 1) * sizeof piece);
    if (!list->piece)
        fatal("realloc of the halo plan failed");
    list->piece[list->count++] = piece;
}

// Columns next to an x face come from an edge store, the only place with their x neighbours.
static void plan_pack(HaloPlan *plan, int direction) {
    const Layout *layout = &plan->layout;
    const Box send = plan->neighbour[direction].send;
    const int64_t columns = layout->size[AXIS_X], edge = layout->edge_copies ? layout->depth : 0;
    const int64_t cuts[] = {0, edge, larger(edge, columns - edge), columns};
    const int stores[] = {STORE_LOW_EDGE, STORE_MAIN, STORE_HIGH_EDGE};
    for (int part = 0; part < STORES; part++) {
        Box cells = send;
        cells.low[AXIS_X] = larger(send.low[AXIS_X], cuts[part]);
        cells.high[AXIS_X] = smaller(send.high[AXIS_X], cuts[part + 1]);
        Piece piece =
            piece_between(cells, BUFFER_NEW, layout->store[stores[part]].view,
                          BUFFER_MESSAGE + direction, message_view(layout, send, direction));
        add_piece(&plan->pack[direction], piece);
        piece.from_buffer = BUFFER_OLD;
        piece.update = true;
        if (layout->edge_copies)
            add_piece(&plan->update_and_pack[direction], piece);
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

static void plan_ghosts(HaloPlan *plan, const Sides *sides, int direction, int store) {
    const Layout *layout = &plan->layout;
    const Box ghosts =
        box_intersect(box_outer_layer(box_of_size(layout->size), direction, layout->depth),
                      layout->store[store].cells);
    const GhostSource source = ghost_source(layout, sides, direction, ghosts);
    const bool local = source.message == DIRECTION_SELF;
    const View from =
        local ? view_holding(layout, source.cells, store)
              : message_view(layout, plan->neighbour[source.message].receive, source.message);

    Piece piece = piece_between(ghosts, local ? BUFFER_NEW : BUFFER_MESSAGE + source.message, from,
                                BUFFER_NEW, layout->store[store].view);
    piece.from = view_starting_at(from, source.cells);
    piece.negate = source.negate;
    for (int axis = 0; axis < AXES; axis++)
        if (source.mirrored[axis]) {
            piece.to.origin += (piece.size[axis] - 1) * piece.to.stride[axis];
            piece.to.stride[axis] *= -1;
        }
    add_piece(local ? &plan->local_ghosts : &plan->unpack, piece);
}

// To compute its outermost `depth` columns, the boundary kernel reads one radius further in.
static int edge_copies_needed(const Config *config, const Decomposition *split) {
    if (config->fuse > 1)
        return 0;
    const int reach = decomposition_sends(split, config) ? stencil_radius(config->stencil) : 0;
    return config_halo_depth(config) + reach;
}

HaloPlan *plan_create(const Config *config, const Decomposition *split, int rank) {
    HaloPlan *plan = allocate(1, sizeof *plan);
    const Box box = plan->box = decomposition_box(split, rank);
    const int64_t size[AXES] = {box_size(box, AXIS_X), box_size(box, AXIS_Y),
                                box_size(box, AXIS_Z)};
    const int depth = config_halo_depth(config);
    const Box owned = box_of_size(size);
    const Sides sides = find_sides(config, split, rank);
    plan->value_bytes = precision_bytes(config->precision);
    plan->layout = layout_create(size, depth, edge_copies_needed(config, split), config->variables,
                                 config->precision);

    for (int direction = 0; direction < DIRECTIONS; direction++)
        if (direction_axes(direction) == 1 ||
            (direction_axes(direction) > 1 && config_needs_corners(config)))
            plan->ghosts |= 1U << direction;

    FOR_EACH_DIRECTION(direction, plan->ghosts) {
        const Box receive = box_outer_layer(owned, direction, depth);
        if (ghost_source(&plan->layout, &sides, direction, receive).message != direction)
            continue;
        plan->messages |= 1U << direction;
        plan->neighbour[direction] = (Neighbour){
            .peer = decomposition_neighbour(split, rank, direction),
            .send = box_inner_layer(owned, direction, depth),
            .receive = receive,
            .bytes = (size_t)(box_cells(receive) * config->variables) * plan->value_bytes};
        plan->message_bytes += plan->neighbour[direction].bytes;
        plan_pack(plan, direction);
    }

    FOR_EACH_DIRECTION(direction, plan->ghosts) {
        for (int store = 0; store < STORES; store++)
            plan_ghosts(plan, &sides, direction, store);
    }

    const Store *stores = plan->layout.store;
    for (int edge = STORE_LOW_EDGE; edge <= STORE_HIGH_EDGE; edge++)
        add_piece(&plan->edge_copies,
                  piece_between(box_intersect(owned, stores[edge].cells), BUFFER_NEW,
                                stores[STORE_MAIN].view, BUFFER_NEW, stores[edge].view));
    return plan;
}

void plan_free(HaloPlan *plan) {
    if (!plan)
        return;
    for (int direction = 0; direction < DIRECTIONS; direction++) {
        free(plan->pack[direction].piece);
        free(plan->update_and_pack[direction].piece);
    }
    free(plan->unpack.piece);
    free(plan->local_ghosts.piece);
    free(plan->edge_copies.piece);
    free(plan);
}

Piece piece_between(Box cells, int from_buffer, View from, int to_buffer, View to) {
    return (Piece){
        .size = {box_size(cells, AXIS_X), box_size(cells, AXIS_Y), box_size(cells, AXIS_Z)},
        .from_buffer = from_buffer,
        .to_buffer = to_buffer,
        .from = view_starting_at(from, cells),
        .to = view_starting_at(to, cells)};
}

void pieces_append(Pieces *list, const Pieces *more) {
    for (int i = 0; i < more->count; i++)
        add_piece(list, more->piece[i]);
}
