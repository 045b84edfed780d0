// The GPU memory of a transport whose library keeps the mailboxes in a heap of its own.
#pragma once

#include "halo/transport/table.h"
#include "util/integers.h"

// A heap grows by multiples of this. The library takes the first as it starts, and any allocation
// may need more.
static const int64_t HEAP_STEP[TRANSPORT_KINDS] = {[TRANSPORT_NVSHMEM] = 512 << 20};

// The most that one rank's heap takes to hold mailboxes of that size. 0 where there is no heap.
static inline int64_t heap_bytes(TransportKind kind, int64_t mailbox_bytes) {
    const int64_t step = HEAP_STEP[kind];
    return step ? step + round_up(larger(mailbox_bytes, 1), step) : 0;
}
