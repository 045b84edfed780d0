// What NVSHMEM costs in memory, for those who must know before the transport is opened.
#pragma once

#include "halo/transport/table.h"

#include <stdint.h>

// The most GPU memory that a rank's symmetric heap takes to hold mailboxes of that size. 0 for a
// transport that has no such heap.
int64_t symmetric_heap_bytes(TransportKind kind, int64_t mailbox_bytes);
