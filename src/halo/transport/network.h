// What NCCL and NVSHMEM must be told about the network. Nothing here is collective.
#pragma once

#include "util/error.h"

// Refuses a host on which NCCL would pass over the fast network without a word.
bool network_suits_nccl(bool one_host, Error *error);

// NVSHMEM takes its settings from the environment as it starts. These apply until they are
// withdrawn, and only where the user has set nothing.
typedef struct {
    int count;
    const char *name[8];
} Defaults;

Defaults network_set_for_nvshmem(bool one_host, bool all_gpus_are_peers);
void network_withdraw(const Defaults *defaults);
