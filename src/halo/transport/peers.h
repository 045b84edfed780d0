// Which neighbours' device memory is within reach, mapping it, and the flags that they set.
// Functions are collective unless they say not.
#pragma once

#include "halo/transport/transport.h"

// Sends mine[d] to the neighbour at d, and receives that neighbour's into theirs[d].
void peers_swap(const TransportSetup *setup, Directions directions, const void *mine, void *theirs,
                size_t bytes);

// Those of `directions` in which both ends say yes.
Directions peers_agreed(const TransportSetup *setup, Directions directions,
                        const bool yes[DIRECTIONS]);

// Sets `without_atomics` if stores reach some of them, but atomics do not.
Directions peers_within_reach(const TransportSetup *setup, bool *without_atomics);

// The least that this rank's GPU can do to any neighbour's.
PeerAccess peers_least_access(const Comm *comm, const Gpu *own, const HaloPlan *plan,
                              Device *device);

// Not collective. The first makes room on the host for flags. The second is a transport's
// `abandon`, where the device holds `rows` of flags, each with one for every direction.
bool peers_prepare(Transport *transport, size_t bytes, Error *error);
Directions peers_abandon(Transport *transport, Directions directions, const void *flags, int rows,
                         size_t flag_bytes);

// The neighbours' counterparts of one allocation.
typedef struct {
    char *at[DIRECTIONS];
    Directions opened; // one direction for each other process
} Mapping;

// Returns the links that both ends could map. No allocation may be freed before all have closed.
Directions mapping_open(Mapping *mapping, const TransportSetup *setup, Directions directions,
                        void *allocation);
void mapping_close(Mapping *mapping, Device *device); // not collective
