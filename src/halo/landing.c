#include "halo/landing.h"

Unpacking unpacking_of(const HaloPlan *plan, int direction) {
    const Pieces *all = &plan->copies.unpack;
    Unpacking unpacking = {0};
    memcpy(unpacking.size, plan->layout->size, sizeof unpacking.size);
    for (int i = 0; i < all->count; i++)
        if (all->piece[i].from_buffer == BUFFER_MESSAGE + direction)
            unpacking.piece[unpacking.count++] = all->piece[i];
    return unpacking;
}

// Where a piece of the pack meets one of their unpack, the message between them can be skipped.
static void add_landing(Pieces *list, const HaloPlan *plan, int direction, const Piece *pack,
                        const Unpacking *theirs) {
    for (int i = 0; i < theirs->count; i++) {
        Piece unpack = theirs->piece[i]; // moved to this rank's coordinates
        for (int axis = 0; axis < AXES; axis++) {
            const int step = direction_step(direction, axis);
            unpack.corner[axis] += step * (step > 0 ? plan->layout->size : theirs->size)[axis];
        }
        Piece piece = piece_within(unpack, piece_cells(pack));
        piece.from = piece_within(*pack, piece_cells(&unpack)).from;
        piece.from_buffer = pack->from_buffer;
        piece.to_buffer = BUFFER_NEIGHBOUR + direction;
        add_piece(list, piece);
    }
}

Copies landing_create(const HaloPlan *plan, Directions landing,
                      const Unpacking theirs[DIRECTIONS]) {
    const Copies *plain = &plan->copies;
    Copies copies = {0};
    for (int direction = 0; direction < DIRECTIONS; direction++) {
        for (int i = plain->pack_start[direction]; i < plain->pack_start[direction + 1]; i++)
            if (landing >> direction & 1)
                add_landing(&copies.pack, plan, direction, &plain->pack.piece[i],
                            &theirs[direction]);
            else
                add_piece(&copies.pack, plain->pack.piece[i]);
        copies.pack_start[direction + 1] = copies.pack.count;
    }
    for (int i = 0; i < plain->unpack.count; i++)
        if (!(landing >> (plain->unpack.piece[i].from_buffer - BUFFER_MESSAGE) & 1))
            add_piece(&copies.unpack, plain->unpack.piece[i]);
    return copies;
}
