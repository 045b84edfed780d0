// The tuning variables that the ranks have in their environments.
#pragma once

#include "device/machine.h"

typedef struct {
    char name[64], value[256];
    int rank; // -1: every rank has this value
} Setting;

// Collective. This rank's share of the job's settings, to be freed. Rank 0 has those that all ranks
// agree on. Any other value goes to the first rank of each host that holds it.
Setting *environment_settings(const Machine *machine, int *count);
