// Messages between any two ranks, through a transport and from the device's own buffers.
#pragma once

#include "halo/transport/transport.h"

// The best round trips so far from this end: a message of that size out, and a small one back.
typedef struct {
    double small, large;
} Trips;

// A timing has several turns, in each of which both ends send both sizes.
typedef struct {
    int trips;    // of the large message, from each end
    double pause; // the two ends' longest gaps between polls, added up, in the calmest turn
} Turns;

enum { SMALL_MESSAGE_BYTES = 16 }; // what a GPU thread copies

typedef struct PairLink PairLink;

// Collective. `bytes` is that of a large message, and a multiple of a small one's. NULL on every
// rank if any has no room.
PairLink *pair_link_create(const Machine *machine, Device *device, const EngineSettings *settings,
                           TransportKind kind, size_t bytes, Error *error);
void pair_link_free(PairLink *link); // accepts NULL
size_t pair_link_bytes(const PairLink *link);

// Collective. Joins this rank to one other, or to NO_RANK, in place of the last.
bool pair_link_connect(PairLink *link, int peer, Error *error);

// The rest is for a rank that has a peer, and both must call it.

TransportKind pair_link_path(const PairLink *link);
bool pair_link_fell_back(const PairLink *link); // its own transport failed its test

// Improves `best` for about that long.
Turns pair_link_time(PairLink *link, double seconds, Trips *best);

bool pair_link_was_right(PairLink *link); // whether the last large message arrived as it was sent
