// The faults that act on queued work.
#include "device.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MEBIBYTE = 1 << 20, MOST_SCRATCH_MEBIBYTES = 64, ZERO_MEBIBYTES = 4 };

static int64_t exchange; // the number of the next one
static char *scratch;
static int64_t scratch_mebibytes;

void inject_start(void) {
    const Faults *fault = faults_here();
    scratch_mebibytes = fault->zero_at ? ZERO_MEBIBYTES
                                       : smaller(larger(fault->delay_pack, fault->delay_unpack),
                                                 MOST_SCRATCH_MEBIBYTES);
    if (!scratch_mebibytes)
        return;
    scratch = tested.device->allocate(tested.device, MEMORY_DEVICE,
                                      (size_t)(2 * scratch_mebibytes * MEBIBYTE));
    if (!scratch)
        fatal("no memory for the copies that delay a lane");
    tested.inner.set_bytes(tested.device, scratch, 0, (size_t)(2 * scratch_mebibytes * MEBIBYTE));
}

void inject_finish(void) {
    if (scratch)
        tested.device->release(tested.device, MEMORY_DEVICE, scratch);
    scratch = NULL;
}

void inject_new_field(void) {
    exchange = 0;
}

static bool among_next(int64_t planted, int64_t exchanges) {
    return planted && exchange <= planted && planted < exchange + exchanges;
}

static bool any_stale(int64_t exchanges) {
    const Faults *fault = faults_here();
    return among_next(fault->stale_at, exchanges) ||
           (fault->stale_from && fault->stale_from < exchange + exchanges);
}

bool inject_claims(int64_t exchanges) {
    if (any_stale(exchanges) || among_next(faults_here()->stall_at, exchanges) ||
        among_next(faults_here()->die_at, exchanges))
        return true;
    exchange += exchanges;
    return false;
}

// Holds up a lane, and not the host, with a pointless copy.
static void delay(int lane, int64_t mebibytes) {
    const size_t bytes = (size_t)(scratch_mebibytes * MEBIBYTE);
    for (int64_t done = 0; done < mebibytes; done += scratch_mebibytes)
        device_submit(&(Op){.kind = OP_COPY_KERNEL,
                            .lane = lane,
                            .to = scratch,
                            .from = scratch + bytes,
                            .bytes = bytes});
}

static void count_exchange(void) {
    if (among_next(faults_here()->die_at, 1))
        raise(SIGKILL);
    while (among_next(faults_here()->stall_at, 1))
        pause();
    exchange++;
}

// The side from which a piece's message reaches the ghosts; DIRECTION_SELF if it fills none.
static int arrives_from(const Op *op, const Piece *piece) {
    return op_unpacks(op)       ? piece->from_buffer - BUFFER_MESSAGE
           : piece_lands(piece) ? direction_opposite(piece->to_buffer - BUFFER_NEIGHBOUR)
                                : DIRECTION_SELF;
}

// Pairs the pieces of an axis's two faces in order, and has each read what the other would.
static void swap_faces(const Op *op, Piece *pieces, int axis) {
    Piece *high = pieces, *const end = pieces + op->count;
    for (Piece *low = pieces; low < end; low++) {
        if (arrives_from(op, &op->pieces[low - pieces]) != direction_of_face(axis, -1))
            continue;
        while (high < end &&
               (arrives_from(op, &op->pieces[high - pieces]) != direction_of_face(axis, 1) ||
                memcmp(high->size, low->size, sizeof low->size) != 0))
            high++;
        if (high == end)
            return;
        const Piece was = *low;
        low->from = high->from;
        low->from_buffer = high->from_buffer;
        high->from = was.from;
        high->from_buffer = was.from_buffer;
        high++;
    }
}

// Has an unpack read one of its messages, which must be small, from zeros.
static void zero_message(Op *op, void *buffers[BUFFERS]) {
    memcpy((void *)buffers, (const void *)op->buffers, BUFFERS * sizeof *buffers);
    buffers[op->pieces[exchange % op->count].from_buffer] = scratch;
    op->buffers = buffers;
}

// Spoils the pieces that fill ghosts from a message: an unpack's, and those of a pack that land.
// `swap_halos` is an axis, from 1. The corner is the one at the high end of all three.
static void deliver(const Op *op) {
    const Faults *fault = faults_here();
    // A real graph is captured whole. Where it has a stale exchange, its Ops run in its place.
    const bool stale = !graphs_capturing() && any_stale(1);
    Piece *pieces = allocate((size_t)op->count, sizeof *pieces);
    memcpy(pieces, op->pieces, (size_t)op->count * sizeof *pieces);
    if (fault->swap_halos)
        swap_faces(op, pieces, (int)((fault->swap_halos - 1) % AXES));
    Op changed = *op;
    void *buffers[BUFFERS];
    if (op_unpacks(op) && among_next(fault->zero_at, 1))
        zero_message(&changed, buffers);
    changed.pieces = pieces;
    changed.count = 0;
    for (int i = 0; i < op->count; i++) {
        const int from = arrives_from(op, &op->pieces[i]);
        if (from == DIRECTION_SELF || !(stale || (fault->drop_corner && from == DIRECTIONS - 1)))
            pieces[changed.count++] = pieces[i];
    }
    if (changed.count)
        device_submit(&changed);
    free(pieces);
}

void inject(const Op *op) {
    const Faults *fault = faults_here();
    if (op_packs(op) || op_unpacks(op)) {
        delay(op->lane, op_packs(op) ? fault->delay_pack : fault->delay_unpack);
        deliver(op);
    } else {
        Op repeat = *op;
        repeat.sweep.sums = NULL;
        for (int64_t again = 1; op->kind == OP_SWEEP && again < fault->slow_rank; again++)
            device_submit(&repeat);
        device_submit(op);
        if (op->ends_exchange) // where the unpack would be
            delay(op->lane, fault->delay_unpack);
    }
    if (op->ends_exchange && !graphs_capturing())
        count_exchange();
}
