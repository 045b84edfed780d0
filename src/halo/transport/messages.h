// One rank's halo messages as persistent MPI requests, behind the emulated link if there is one.
#pragma once

#include "halo/transport/transport.h"

// A bundle is the halos for one peer that travel as one MPI message, up to this size. A GPU buffer
// costs MPI many microseconds whatever its size. A host buffer costs little, and one that grows
// past MPI's eager limit has to wait for its receiver. Open MPI's, in shared memory, is 4040.
enum { GPU_BUNDLE_BYTES = 16 << 20, HOST_BUNDLE_BYTES = 4000 };

// The receives, by their bundle's first direction, then the sends.
enum { SEND = DIRECTIONS, REQUESTS = 2 * DIRECTIONS };

typedef struct {
    Directions bundle[REQUESTS]; // 0 where there is no request
    MPI_Request request[SLOTS][REQUESTS];
} Requests;

typedef struct {
    Transport *transport; // NULL until opened
    MPI_Datatype block;
    Requests bundled, single; // for a whole round; for timing one link
    Requests *active;
    Directions unsent, on_wire, sending;
    double first_send;                       // only if it is traced
    double wire_free_at, due_at[DIRECTIONS]; // of the emulated link
} Messages;

// Keeps the transport's `needs_host`, `awaited` and `received_at` up to date.
void messages_open(Messages *messages, Transport *transport, const Mailbox *out, const Mailbox *in,
                   size_t bundle_bytes);
void messages_close(Messages *messages);

// Posts the exchange's receives.
void messages_start(Messages *messages, const Exchange *exchange);

// Sends messages whose `ready` event has been reached, and sets `arrived` to those that have come
// in since the last call.
ExchangeState messages_progress(Messages *messages, const Exchange *exchange,
                                Event *const ready[DIRECTIONS], Directions *arrived);
