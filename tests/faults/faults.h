// What HALOAPP_FAULT asks for; docs/testing.md has the words. A word without a value is 1.
#pragma once

#include "physics/kernels.h"
#include "util/comm.h"

#include <stdio.h>

// The linker sends the product's calls of NAME to WRAP(NAME); see the file `wraps`.
#define WRAP(name) __wrap_##name
#define REAL(name) __real_##name
#define WRAPPED(name) __typeof__(name) WRAP(name), REAL(name)

typedef struct {
    int64_t emulate_gpu, scramble, step_by_step, record, made_up_root;
    int64_t rank, source; // -1: every one
    int64_t stale_at, stale_from, swap_halos, drop_corner;
    int64_t delay_pack, delay_unpack, slow_rank, slow_link;
    int64_t refuse_open, no_peer_access, no_peer_atomics, drop_writes, old_driver, no_resident;
    int64_t stall_at, die_at, fail_mpi, wrong_stencil;
} Faults;

const Faults *faults(void);
int world_rank(void); // needs MPI started

// The same on the rank that `rank` names, and all zeros on the others. Needs MPI started.
const Faults *faults_here(void);
