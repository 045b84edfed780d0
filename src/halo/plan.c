#include "halo/plan.h"

#include "halo/axis.h"

#include <stdlib.h>
#include <string.h>

// An array's part of one message.
typedef struct {
    Box cells; // after the first round, they include ghosts of the earlier rounds' axes
    View view;
} Parcel;

typedef struct {
    Axis axis[AXES];
    Parcel send[DIRECTIONS], receive[DIRECTIONS];
} Route;

typedef struct {
    HaloPlan *plan;
    int round[AXES]; // of the messages along each axis
    Route *route;    // of each array
} Planner;

static int round_of(const Planner *planner, int direction) {
    int round = 0;
    for (int axis = 0; axis < AXES; axis++)
        if (direction_step(direction, axis))
            round = planner->round[axis];
    return round;
}

// The message that brings the cells of the neighbour in a direction: that of their last round.
static int carrier_of(const Planner *planner, int direction) {
    int step[AXES] = {0};
    for (int axis = 0; axis < AXES; axis++)
        if (planner->round[axis] == round_of(planner, direction))
            step[axis] = direction_step(direction, axis);
    return direction_of(step);
}

static Box owned_points(const Route *route) {
    const Axis *along = route->axis;
    return (Box){.high = {along[AXIS_X].owned, along[AXIS_Y].owned, along[AXIS_Z].owned}};
}

static Box message_cells(const Planner *planner, const Route *route, int direction, bool sends) {
    Box known = owned_points(route); // and the ghosts that earlier rounds have brought
    int64_t layers[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        const Axis *along = &route->axis[axis];
        layers[axis] = (sends ? along->sent : along->received)[direction_step(direction, axis) > 0];
        if (planner->round[axis] < round_of(planner, direction)) {
            known.low[axis] -= along->received[0];
            known.high[axis] += along->received[1];
        }
    }
    return (sends ? box_inner_layer : box_outer_layer)(known, direction, layers);
}

// Puts the cells at the end of a message of that many bytes. An x face runs along y, as the edge
// stores do.
static Parcel append_parcel(const Layout *layout, Box cells, int direction, size_t *bytes) {
    static const Order y_fastest = {{AXIS_Y, AXIS_Z, AXIS_X, AXIS_VARIABLE}};
    const bool along_y = layout->edge_copies && direction_step(direction, AXIS_X);
    Parcel parcel = {
        cells, view_in_order(cells, layout->variables, along_y ? y_fastest : layout->in_messages)};
    if (box_cells(cells)) {
        const int64_t first = divide_up((int64_t)*bytes, layout->value_bytes);
        parcel.view.origin += first;
        *bytes = (size_t)((first + box_cells(cells) * layout->variables) * layout->value_bytes);
    }
    return parcel;
}

void add_piece(Pieces *list, Piece piece) {
    if (!box_cells(box_of_size(piece.size)))
        return;
    list->piece = grow(list->piece, (size_t)list->count, sizeof piece);
    list->piece[list->count++] = piece;
}

static void add_for_array(Pieces *list, int array, Piece piece) {
    piece.array = array;
    add_piece(list, piece);
}

// Columns next to an x face come from an edge store, the only place with their x neighbours.
static void plan_pack(const Planner *planner, int array, int direction) {
    HaloPlan *plan = planner->plan;
    const Layout *layout = &plan->layout[array];
    const Parcel *send = &planner->route[array].send[direction];
    const Box owned = owned_points(&planner->route[array]);
    const int64_t columns = owned.high[AXIS_X];
    const int64_t edge = layout->edge_copies ? plan->domain.depth[AXIS_X] : 0;
    const int64_t cuts[] = {0, edge, larger(edge, columns - edge), columns};
    const int stores[] = {STORE_LOW_EDGE, STORE_MAIN, STORE_HIGH_EDGE};
    for (int part = 0; part < STORES; part++) {
        Box cells = box_intersect(send->cells, owned);
        cells.low[AXIS_X] = larger(send->cells.low[AXIS_X], cuts[part]);
        cells.high[AXIS_X] = smaller(send->cells.high[AXIS_X], cuts[part + 1]);
        add_for_array(&plan->copies.pack, array,
                      piece_between(layout, cells, BUFFER_ARRAY + array,
                                    layout->store[stores[part]].view, BUFFER_MESSAGE + direction,
                                    send->view));
    }
}

// The rest of a message is ghosts, which arrived in earlier rounds.
static void plan_relay(const Planner *planner, int array, int direction) {
    HaloPlan *plan = planner->plan;
    const Parcel *send = &planner->route[array].send[direction];
    FOR_EACH_DIRECTION(earlier, plan->messages) {
        const Parcel *receive = &planner->route[array].receive[earlier];
        add_for_array(&plan->round[plan->neighbour[direction].round].relay, array,
                      piece_between(&plan->layout[array],
                                    box_intersect(send->cells, receive->cells),
                                    BUFFER_MESSAGE + earlier, receive->view,
                                    BUFFER_MESSAGE + direction, send->view));
    }
}

void plan_add_neighbour(HaloPlan *plan, int direction, Neighbour neighbour) {
    plan->messages |= 1U << direction;
    plan->round[neighbour.round].messages |= 1U << direction;
    plan->tokens |= (Directions)!neighbour.receive_bytes << direction;
    neighbour.send_bytes = neighbour.send_bytes ? neighbour.send_bytes : TOKEN_BYTES;
    neighbour.receive_bytes = neighbour.receive_bytes ? neighbour.receive_bytes : TOKEN_BYTES;
    plan->neighbour[direction] = neighbour;
    plan->message_bytes += neighbour.send_bytes;
}

static void plan_message(const Planner *planner, int direction, int peer) {
    HaloPlan *plan = planner->plan;
    Neighbour neighbour = {peer, .round = round_of(planner, direction)};
    for (int array = 0; array < plan->arrays; array++) {
        const Layout *layout = &plan->layout[array];
        Route *route = &planner->route[array];
        route->send[direction] =
            append_parcel(layout, message_cells(planner, route, direction, true), direction,
                          &neighbour.send_bytes);
        route->receive[direction] =
            append_parcel(layout, message_cells(planner, route, direction, false), direction,
                          &neighbour.receive_bytes);
        plan_pack(planner, array, direction);
    }
    if (neighbour.send_bytes || neighbour.receive_bytes)
        plan_add_neighbour(plan, direction, neighbour);
}

// A store that has all of these owned cells, and if possible the one that they are going to.
static View view_holding(const Layout *layout, Box cells, int preferred) {
    const int order[] = {preferred, STORE_LOW_EDGE, STORE_HIGH_EDGE};
    for (int i = 0; i < STORES; i++)
        if (box_cells(box_intersect(cells, layout->store[order[i]].cells)) == box_cells(cells))
            return layout->store[order[i]].view;
    return layout->store[STORE_MAIN].view;
}

// The ghosts in which three stretches meet. An edge or corner that is partly at a wall, or wraps
// around, needs no message of its own: it copies cells that the message along its other axes
// brings.
static void plan_ghosts(const Planner *planner, int array, const Stretch stretch[AXES], int store) {
    HaloPlan *plan = planner->plan;
    const Layout *layout = &plan->layout[array];
    Box ghosts = layout->store[store].cells, source;
    int from_side[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        const Stretch *own = &stretch[axis];
        const int64_t low = ghosts.low[axis] = larger(ghosts.low[axis], own->low),
                      high = ghosts.high[axis] = smaller(ghosts.high[axis], own->high);
        source.low[axis] = own->source + (own->mirrored ? own->high - high : low - own->low);
        source.high[axis] = source.low[axis] + high - low;
        from_side[axis] = own->from_side;
    }
    const int message = carrier_of(planner, direction_of(from_side));
    const bool local = message == DIRECTION_SELF;
    const View from =
        local ? view_holding(layout, source, store) : planner->route[array].receive[message].view;

    Piece piece =
        piece_between(layout, ghosts, local ? BUFFER_ARRAY + array : BUFFER_MESSAGE + message, from,
                      BUFFER_ARRAY + array, layout->store[store].view);
    piece.from = view_starting_at(from, source);
    memcpy(piece.corner, source.low, sizeof piece.corner);
    if (stretch[AXIS_X].side && layout->x_margin)
        piece.spare[(stretch[AXIS_X].side > 0) != stretch[AXIS_X].mirrored] =
            layout->x_margin - (int)plan->domain.depth[AXIS_X];
    for (int axis = 0; axis < AXES; axis++) {
        piece.negate ^= stretch[axis].negated;
        if (stretch[axis].mirrored) {
            piece.to.origin += (piece.size[axis] - 1) * piece.to.stride[axis];
            piece.to.stride[axis] *= -1;
        }
    }
    add_for_array(local ? &plan->local_ghosts : &plan->copies.unpack, array, piece);
}

static void plan_array(const Planner *planner, int array) {
    HaloPlan *plan = planner->plan;
    const Layout *layout = &plan->layout[array];
    const Store *stores = layout->store;
    const Axis *along = planner->route[array].axis;
    const Box all = {.high = {along[AXIS_X].stretch_count, along[AXIS_Y].stretch_count,
                              along[AXIS_Z].stretch_count}};
    for (int64_t i = 0; i < box_cells(all); i++) {
        const Box which = box_chunk(all, 1, i);
        Stretch stretch[AXES];
        int side[AXES];
        for (int axis = 0; axis < AXES; axis++) {
            stretch[axis] = along[axis].stretch[which.low[axis]];
            side[axis] = stretch[axis].side;
        }
        const int direction = direction_of(side);
        if (!domain_has_ghosts(&plan->domain, direction))
            continue;
        plan->ghosts |= 1U << direction;
        for (int store = 0; store < plan_stores_with(plan, direction); store++)
            plan_ghosts(planner, array, stretch, store);
    }
    FOR_EACH_DIRECTION(direction, plan->messages) {
        plan_relay(planner, array, direction);
    }
    for (int edge = STORE_LOW_EDGE; edge <= STORE_HIGH_EDGE; edge++)
        add_for_array(&plan->edge_copies, array,
                      piece_between(layout,
                                    box_intersect(box_of_size(layout->size), stores[edge].cells),
                                    BUFFER_ARRAY + array, stores[STORE_MAIN].view,
                                    BUFFER_ARRAY + array, stores[edge].view));
}

// The same split, but only as deep as these arrays need.
static Decomposition as_deep_as(Decomposition split, const Layout *layouts, int arrays) {
    for (int axis = 0; axis < AXES; axis++) {
        int64_t *depth = &split.domain.depth[axis];
        *depth = 0;
        for (const Layout *layout = layouts; layout < layouts + arrays; layout++)
            *depth = larger(*depth, larger(layout->width[axis][0],
                                           layout->width[axis][1] + layout->staggered[axis]));
    }
    return split;
}

HaloPlan *plan_create(const Decomposition *split, int rank, const Layout *layouts, int arrays) {
    const Decomposition needed = as_deep_as(*split, layouts, arrays);
    HaloPlan *plan = allocate(1, sizeof *plan);
    *plan = (HaloPlan){.domain = needed.domain,
                       .box = decomposition_box(split, rank),
                       .arrays = arrays,
                       .rounds = decomposition_rounds(&needed),
                       .layout = allocate((size_t)arrays, sizeof *layouts)};
    memcpy(plan->layout, layouts, (size_t)arrays * sizeof *layouts);
    Planner planner = {plan, .route = allocate((size_t)arrays, sizeof(Route))};
    for (int axis = 0; axis < AXES; axis++) {
        planner.round[axis] = decomposition_round_of(&needed, axis);
        for (int array = 0; array < arrays; array++)
            planner.route[array].axis[axis] = axis_create(split, rank, &layouts[array], axis);
    }

    for (int direction = 0; direction < DIRECTIONS; direction++) {
        if (domain_has_ghosts(&plan->domain, direction) &&
            carrier_of(&planner, direction) == direction)
            plan_message(&planner, direction, decomposition_neighbour(split, rank, direction));
        plan->copies.pack_start[direction + 1] = plan->copies.pack.count;
    }
    for (int array = 0; array < arrays; array++) {
        plan->variables += layouts[array].variables;
        plan_array(&planner, array);
        for (int axis = 0; axis < AXES; axis++)
            free(planner.route[array].axis[axis].stretch);
    }
    free(planner.route);
    return plan;
}

void copies_free(Copies *copies) {
    free(copies->pack.piece);
    free(copies->unpack.piece);
}

void plan_free(HaloPlan *plan) {
    if (!plan)
        return;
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
        .number = layout->number,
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
