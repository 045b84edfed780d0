#include "halo/faces.h"

#include <stdlib.h>
#include <string.h>

// Takes the piece if it is the first to copy a whole face.
static bool take(Piece faces[FACES], const HaloPlan *plan, const Piece *piece) {
    const Box owned = box_of_size(plan->layout->size), cells = piece_cells(piece);
    for (int face = 0; face < FACES && piece->from_buffer == BUFFER_ARRAY; face++) {
        const Box layer = box_inner_layer(owned, direction_of_face(face / 2, face % 2 ? 1 : -1),
                                          plan->domain.depth);
        if (!faces[face].variables && !memcmp(&cells, &layer, sizeof layer)) {
            faces[face] = *piece;
            return true;
        }
    }
    return false;
}

Faces faces_create(const HaloPlan *plan, const Copies *copies) {
    Faces faces = {0};
    for (int i = 0; i < plan->local_ghosts.count; i++)
        if (!take(faces.local, plan, &plan->local_ghosts.piece[i]))
            add_piece(&faces.local_rest, plan->local_ghosts.piece[i]);
    memcpy(faces.all, faces.local, sizeof faces.all);
    for (int direction = 0; copies && direction < DIRECTIONS; direction++) {
        for (int i = copies->pack_start[direction]; i < copies->pack_start[direction + 1]; i++)
            if (!take(faces.all, plan, &copies->pack.piece[i]))
                add_piece(&faces.rest.pack, copies->pack.piece[i]);
        faces.rest.pack_start[direction + 1] = faces.rest.pack.count;
    }
    for (int i = 0; copies && i < copies->unpack.count; i++)
        add_piece(&faces.rest.unpack, copies->unpack.piece[i]);
    return faces;
}

void faces_free(Faces *faces) {
    free(faces->local_rest.piece);
    copies_free(&faces->rest);
    *faces = (Faces){0};
}
