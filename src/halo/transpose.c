// A plan in reverse. Every copy runs the other way, and where several ghosts had copied one value,
// they are now added to it, in turns.
#include "halo/plan.h"

#include <stdlib.h>
#include <string.h>

// A piece's corner stays that of the exchange's source, which is now its target.
static bool same_target(const Piece *a, const Piece *b) {
    return a->to_buffer == b->to_buffer && a->array == b->array &&
           box_cells(box_intersect(piece_cells(a), piece_cells(b)));
}

// The first turn in which nothing else writes those cells.
static int free_turn(const Pieces *list, const Piece *piece) {
    bool *taken = allocate((size_t)list->count + 1, sizeof *taken);
    for (const Piece *other = list->piece; other < list->piece + list->count; other++)
        taken[other->turn] |= same_target(other, piece);
    int turn = 0;
    while (taken[turn])
        turn++;
    free(taken);
    return turn;
}

// Those pieces of `forward` that read one of the buffers from `first` up to `end`.
static void add_reversed(Pieces *list, const Pieces *forward, int first, int end) {
    for (const Piece *copy = forward->piece; copy < forward->piece + forward->count; copy++) {
        if (copy->from_buffer < first || copy->from_buffer >= end)
            continue;
        Piece piece = *copy;
        piece.from = copy->to;
        piece.from_buffer = copy->to_buffer;
        piece.to = copy->from;
        piece.to_buffer = copy->from_buffer;
        piece.turn = free_turn(list, &piece);
        // A message starts out as a copy of its own ghosts, whose pieces come first in an unpack.
        piece.adds =
            piece.turn || piece.to_buffer >= BUFFER_ARRAY || piece.from_buffer < BUFFER_ARRAY;
        add_piece(list, piece);
    }
}

HaloPlan *plan_transposed(const HaloPlan *forward) {
    HaloPlan *plan = allocate(1, sizeof *plan);
    const size_t layout_bytes = (size_t)forward->arrays * sizeof(Layout);
    *plan = (HaloPlan){.domain = forward->domain,
                       .box = forward->box,
                       .arrays = forward->arrays,
                       .variables = forward->variables,
                       .layout = memcpy(allocate(layout_bytes, 1), forward->layout, layout_bytes),
                       .rounds = forward->rounds};
    for (int direction = 0; direction < DIRECTIONS; direction++) {
        const Neighbour *was = &forward->neighbour[direction];
        const int message = BUFFER_MESSAGE + direction, round = plan->rounds - 1 - was->round;
        if (forward->messages >> direction & 1) {
            plan_add_neighbour(plan, direction,
                               (Neighbour){was->peer, round, was->receive_bytes, was->send_bytes});
            add_reversed(&plan->copies.pack, &forward->copies.unpack, message, message + 1);
            for (int later = was->round + 1; later < forward->rounds; later++)
                add_reversed(&plan->round[round].relay, &forward->round[later].relay, message,
                             message + 1);
        }
        plan->copies.pack_start[direction + 1] = plan->copies.pack.count;
    }
    add_reversed(&plan->local_ghosts, &forward->local_ghosts, BUFFER_ARRAY, BUFFERS);
    add_reversed(&plan->copies.unpack, &forward->copies.pack, BUFFER_ARRAY, BUFFERS);
    return plan;
}
