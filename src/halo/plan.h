// The halo plan: one rank's messages and all the copies around them, as data. Needs no MPI.
#pragma once

#include "device/device.h"
#include "grid/decomposition.h"

enum { MAX_ARRAYS = 64 };

// What pieces copy between: a message and a neighbour's array for each direction, a staging buffer,
// and this rank's arrays.
enum {
    BUFFER_MESSAGE,
    BUFFER_NEIGHBOUR = DIRECTIONS,
    BUFFER_STAGING = 2 * DIRECTIONS,
    BUFFER_ARRAY,
    BUFFERS = BUFFER_ARRAY + MAX_ARRAYS
};

// Where values go only one way, this many bytes go back. Every transport relies on hearing from a
// neighbour before it reuses a buffer.
enum { TOKEN_BYTES = 8 };

// What goes to, and comes from, the neighbour in one direction.
typedef struct {
    int peer, round;
    size_t send_bytes, receive_bytes; // the arrays follow each other
} Neighbour;

typedef struct {
    int count;
    Piece *piece;
} Pieces;

// The copies on either side of the messages.
typedef struct {
    Pieces pack;                    // owned cells to messages, in order of direction
    int pack_start[DIRECTIONS + 1]; // each direction's first piece
    Pieces unpack;                  // messages to ghosts, also mirrored at a wall or wrapped around
} Copies;

// Messages that travel together. Edges and corners that ride with the faces are copied from one
// message to the next, never through the ghosts, so one pack and one unpack serve all rounds.
typedef struct {
    Directions messages; // may be none
    Pieces relay;        // earlier rounds' incoming messages to this round's outgoing ones
} Round;

typedef struct {
    Domain domain;         // but its depth is that of the most layers that any array fills
    Box box;               // in global cells
    int arrays, variables; // the variables of all arrays
    Layout *layout;        // of each array
    Directions ghosts;     // the regions of the halo
    Directions messages;   // those that come from a neighbour
    Directions tokens;     // those of them that bring no values
    Neighbour neighbour[DIRECTIONS];
    size_t message_bytes; // that it sends
    int rounds;
    Round round[AXES];

    Copies copies;
    Pieces local_ghosts; // the ghosts that no message fills
    Pieces edge_copies;  // main store to edge stores, for a field that was just loaded
} HaloPlan;

// The layouts are of this rank's box. Every rank's have the same values, staggering, widths and
// walls.
HaloPlan *plan_create(const Decomposition *split, int rank, const Layout *layouts, int arrays);

// transpose.c. Adds each ghost to the point that it copies. Not for edge stores or spare columns.
HaloPlan *plan_transposed(const HaloPlan *forward);

void plan_add_neighbour(HaloPlan *plan, int direction, Neighbour neighbour);
void plan_free(HaloPlan *plan); // accepts NULL
void copies_free(Copies *copies);

// How many of an array's stores have the ghosts of that region. Along y and z, only the pack reads
// those of an edge store.
static inline int plan_stores_with(const HaloPlan *plan, int direction) {
    return plan->messages || direction_step(direction, AXIS_X) ? STORES : 1;
}

void add_piece(Pieces *list, Piece piece); // unless it is empty

static inline Box piece_cells(const Piece *piece) {
    return box_shift(box_of_size(piece->size), piece->corner);
}

Piece piece_within(Piece piece, Box box); // for only those of its cells that lie in the box

// Copies the same cells of every variable of the layout from one view to another.
Piece piece_between(const Layout *layout, Box cells, int from_buffer, View from, int to_buffer,
                    View to);
