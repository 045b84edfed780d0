// One rank's halo messages as persistent MPI requests, behind the emulated link if there is one.
#pragma once

#include "halo/transport/transport.h"

typedef struct Messages Messages;

Messages *messages_create(const TransportSetup *setup, Directions directions, const Mailbox *out,
                          const Mailbox *in);
void messages_free(Messages *messages);

// Posts the exchange's receives.
void messages_start(Messages *messages, const Exchange *exchange, int slot);

// Sends one message whose `ready` event has been reached, and sets `arrived` to those that have
// come in since the last call. One at a time: a send may copy for milliseconds, during which the
// device can already be working on what has arrived.
ExchangeState messages_progress(Messages *messages, Event *const ready[DIRECTIONS],
                                Directions *arrived);

Directions messages_awaited(const Messages *messages);

// Traces the wait, and returns when the last message arrived.
double messages_finish(Messages *messages, Trace *trace);

// Blocking; for set-up and checks. Either rank may be NO_RANK.
void messages_swap(const void *send, int to, void *receive, int from, size_t bytes, int direction);
