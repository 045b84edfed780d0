#include "op.h"

#include <stdlib.h>
#include <string.h>

Tested tested;

static void *keep(char **space, const void *bytes, size_t size) {
    if (!bytes)
        return NULL;
    void *kept = memcpy(*space, bytes, size);
    *space += size;
    return kept;
}

Op *op_list_append(OpList *list, const Op *op) {
    const size_t count = (size_t)op->count;
    char *space = allocate(1, sizeof(Op) + sizeof(Layout) + sizeof(Handshake) + sizeof(VectorJob) +
                                  BUFFERS * sizeof(void *) + (FACES + count) * sizeof(Piece));
    Op *copy = (Op *)space;
    *copy = *op;
    space += sizeof *copy;
    copy->sweep.layout = keep(&space, op->sweep.layout, sizeof(Layout));
    copy->job = keep(&space, op->job, sizeof(VectorJob));
    copy->flags = keep(&space, op->flags, sizeof(Handshake));
    copy->buffers = (void **)keep(&space, (const void *)op->buffers, BUFFERS * sizeof(void *));
    copy->sweep.buffers = copy->buffers;
    copy->sweep.faces = keep(&space, op->sweep.faces, FACES * sizeof(Piece));
    copy->pieces = keep(&space, op->pieces, count * sizeof(Piece));
    copy->calls = keep(&space, op->calls, count * sizeof(NcclCall));
    copy->next = NULL;
    *(list->first ? &list->last->next : &list->first) = copy;
    list->last = copy;
    return copy;
}

void op_list_drop_first(OpList *list) {
    Op *first = list->first;
    list->first = first->next;
    free(first);
}

void op_call(const Device *table, const Op *op) {
    Device *device = tested.device;
    const Lane lane = (Lane)(op->lane % LANES);
    switch (op->kind) {
    case OP_SWEEP:
        tested.inner_kernels.step.sweep(&tested.kernels->step, lane, &op->sweep, op->from, op->to);
        break;
    case OP_FACES:
        tested.inner_kernels.step.compute_faces(&tested.kernels->step, lane, op->pieces, op->count,
                                                op->buffers);
        break;
    case OP_MOVE:
        table->move(device, lane, op->pieces, op->count, op->buffers);
        break;
    case OP_COPY:
        table->copy(device, lane, op->to, op->from, op->bytes);
        break;
    case OP_COPY_KERNEL:
        table->copy_kernel(device, lane, op->to, op->from, op->bytes);
        break;
    case OP_RECORD:
        table->record(device, lane, op->event);
        break;
    case OP_WAIT:
        table->wait(device, lane, op->event);
        break;
    case OP_HANDSHAKE:
        table->peer->handshake(device, lane, op->flags);
        break;
    case OP_NCCL:
        table->nccl->exchange(device, lane, op->calls, op->count);
        break;
    case OP_PUT:
        table->nvshmem->put_signal(device, lane, &op->put);
        break;
    case OP_QUIET:
        table->nvshmem->quiet(device, lane);
        break;
    case OP_VECTORS:
        tested.inner_kernels.vectors(tested.kernels, op->job);
        break;
    case OP_COMBINE:
        tested.inner_kernels.combine(tested.kernels, lane, &op->combine);
        break;
    }
}

bool op_unpacks(const Op *op) {
    return op->pieces && op->count && op->pieces->from_buffer < BUFFER_MESSAGE + DIRECTIONS &&
           !op_packs(op);
}

bool op_packs(const Op *op) {
    return op->pieces && op->count &&
           (op->pieces->to_buffer < BUFFER_MESSAGE + DIRECTIONS || piece_lands(op->pieces));
}

int op_landing_pieces(const Op *op) {
    int count = 0;
    for (int i = 0; op->pieces && i < op->count; i++)
        count += piece_lands(&op->pieces[i]);
    return count;
}

int sweep_face_pieces(const Sweep *sweep, Piece pieces[MOST_FACE_PIECES]) {
    int count = 0;
    for (int face = 0; face < FACES; face++)
        for (int box = 0; box < sweep->box_count; box++) {
            pieces[count] = piece_within(sweep->faces[face], sweep->box[box]);
            count += box_cells(piece_cells(&pieces[count])) > 0;
        }
    return count;
}
