// Queued work as data. Each Op passes through graphs_capture(), inject() and device_submit().
#pragma once

#include "faults.h"

typedef enum {
    OP_SWEEP,
    OP_FACES,
    OP_MOVE,
    OP_COPY,
    OP_COPY_KERNEL,
    OP_RECORD,
    OP_WAIT,
    OP_HANDSHAKE,
    OP_NCCL,
    OP_PUT, // these two only on a real GPU
    OP_QUIET,
    OP_VECTORS,
    OP_COMBINE
} OpKind;

// A graph's branches are not the lanes that it was captured from, so they get lanes of their own.
enum { ALL_LANES = 2 * LANES };

typedef struct Op Op;
struct Op {
    OpKind kind;
    int lane;
    const void *site; // the code that queued it
    const void *from; // sweep and copies
    void *to;
    size_t bytes;
    Sweep sweep;
    int count; // of pieces or calls
    const Piece *pieces;
    void *const *buffers;
    Event *event;
    const Handshake *flags;
    const NcclCall *calls;
    Put put;
    const VectorJob *job;
    CombineJob combine;
    bool ends_exchange; // the unpack or, where every message landed, the wait for them
    Op *next;
};

typedef struct {
    Op *first, *last;
} OpList;

// Appends a copy that owns all that it points to.
Op *op_list_append(OpList *list, const Op *op);
void op_list_drop_first(OpList *list);

// The device and the kernels under test, with their tables of operations replaced. There is one of
// each at a time.
typedef struct {
    Device *device; // what the product holds
    Device inner;   // the operations that it had before
    ProblemKernels *kernels, inner_kernels;
    bool emulated;
} Tested;

extern Tested tested;

// Calls the function of `table`, or of the inner kernels, that the Op stands for.
void op_call(const Device *table, const Op *op);

// A move that reads a message, or one that writes messages, be it into a neighbour's ghosts.
bool op_unpacks(const Op *op);
bool op_packs(const Op *op);

static inline bool piece_lands(const Piece *piece) {
    return piece->to_buffer >= BUFFER_NEIGHBOUR && piece->to_buffer < BUFFER_NEIGHBOUR + DIRECTIONS;
}

int op_landing_pieces(const Op *op); // how many it has

// What a sweep stores of its `faces`, as copies. Returns how many.
enum { MOST_FACE_PIECES = FACES * BOX_MAX_PARTS };
int sweep_face_pieces(const Sweep *sweep, Piece pieces[MOST_FACE_PIECES]);
