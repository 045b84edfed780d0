// The faults that act on queued work.
#include "device.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { MEBIBYTE = 1 << 20, MOST_SCRATCH_MEBIBYTES = 64 };

static int64_t exchange; // the number of the next one
static char *scratch;
static int64_t scratch_mebibytes;

void inject_start(void) {
    const Faults *fault = faults_here();
    scratch_mebibytes =
        smaller(larger(fault->delay_pack, fault->delay_unpack), MOST_SCRATCH_MEBIBYTES);
    if (!scratch_mebibytes)
        return;
    scratch = tested.device->allocate(tested.device, MEMORY_DEVICE,
                                      (size_t)(2 * scratch_mebibytes * MEBIBYTE));
    if (!scratch)
        fatal("no memory for the copies that delay a lane");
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

// False if this exchange's ghosts are to stay as they were.
static bool count_exchange(void) {
    if (among_next(faults_here()->die_at, 1))
        raise(SIGKILL);
    while (among_next(faults_here()->stall_at, 1))
        pause();
    const bool stale = any_stale(1);
    exchange++;
    return !stale;
}

// `swap_halos` is an axis, from 1. The corner is the one at the high end of all three.
static void unpack(const Op *op) {
    const Faults *fault = faults_here();
    void *buffers[BUFFERS];
    for (int buffer = 0; buffer < BUFFERS; buffer++)
        buffers[buffer] = op->buffers[buffer];
    if (fault->swap_halos) {
        int step[AXES] = {0};
        step[(fault->swap_halos - 1) % AXES] = 1;
        const int high = BUFFER_MESSAGE + direction_of(step);
        const int low = BUFFER_MESSAGE + direction_opposite(direction_of(step));
        buffers[high] = op->buffers[low];
        buffers[low] = op->buffers[high];
    }
    Piece *pieces = allocate((size_t)op->count, sizeof *pieces);
    Op changed = *op;
    changed.buffers = buffers;
    changed.pieces = pieces;
    changed.count = 0;
    for (int i = 0; i < op->count; i++)
        if (!fault->drop_corner || op->pieces[i].from_buffer != BUFFER_MESSAGE + DIRECTIONS - 1)
            pieces[changed.count++] = op->pieces[i];
    delay(op->lane, fault->delay_unpack);
    device_submit(&changed);
    free(pieces);
}

void inject(const Op *op) {
    if (op_unpacks(op)) {
        if (graphs_capturing() || count_exchange())
            unpack(op);
        return;
    }
    if (op_packs(op))
        delay(op->lane, faults_here()->delay_pack);
    for (int64_t again = 1; op->kind == OP_SWEEP && again < faults_here()->slow_rank; again++)
        device_submit(op);
    device_submit(op);
}
