// What HALOAPP_FAULT asks for: a list of words such as `slow_rank=8 rank=2`, which are the members
// of Faults. A word without a value is 1. They work on both backends.
#pragma once

#include "physics/kernels.h"
#include "util/comm.h"

#include <stdio.h>

// The linker sends the product's calls of NAME to WRAP(NAME); see the file `wraps`.
#define WRAP(name) __wrap_##name
#define REAL(name) __real_##name
#define WRAPPED(name) __typeof__(name) WRAP(name), REAL(name)

// Exchanges are counted from each loading of the field, which is exchange 0. Trials, warm-up and
// analysis load their own, so to hit the timed loop alone, use analyze=off, a named transport and N
// above 20. A poisson solve also exchanges at its start, and for each true residual.
typedef struct {
    // These change how every rank runs, and must never change a result.
    int64_t emulate_gpu;     // backend=cuda is emulated; add cuda_aware=on for transport=mpi
    int64_t scramble;        // =SEED: lanes run in a random legal order, but not on a real GPU
    int64_t step_by_step;    // the backend declines to fuse steps into one pass
    int64_t record;          // writes record.RANK.jsonl for the ordering test
    int64_t made_up_root;    // the topology is read from proc/ and sys/ in the job's folder
    int64_t no_peer_atomics; // the links of ipc are taken to have no atomics
    int64_t old_driver;      // it cannot tell whether MPS is on; emulated ranks then share one GPU
    int64_t queued;          // =S: the scheduler says that each timing waited S seconds for a core
    int64_t trial_parts;     // =N: the trials run out of time when they ask for the N-th part

    int64_t hidden_peers; // the other ranks' GPUs are not visible
    int64_t driver_12_4;  // the emulated GPU's driver is that old
    int64_t no_flush;     // its streams cannot flush remote writes
    int64_t mvapich;      // MPI calls itself MVAPICH2

    int64_t rank; // =R: only this rank has the faults below; -1: every one

    // Where ipc lands messages in the neighbours' ghosts, these four spoil the neighbours'.
    int64_t stale_at, stale_from; // =N: exchange N, or each from N on, leaves the ghosts unchanged
    int64_t swap_halos;           // =A: the faces of axis A (1 to 3) get each other's message
    int64_t drop_corner;          // the message from the high corner is never unpacked

    int64_t zero_at; // =N: one message of exchange N is unpacked as zeros; no graph
    int64_t delay_pack, delay_unpack; // =M: the lane first copies M MiB; the host is not held up
    int64_t slow_rank;                // =F: every sweep runs F times
    int64_t slow_link;                // =US: messages arrive that long after their receive, or more
    int64_t source;                   // =S: slow_link holds only those from rank S; -1: from any
    int64_t least_bytes;              // =B: and only those of this size or more
    int64_t recovers_after;           // =N: and only the first N of them
    int64_t blocking;                 // and the rank cannot poll meanwhile
    int64_t refuse_open;              // =N: IPC handles fail from the N-th on; mailboxes come first
    int64_t no_peer_access;           // no other GPU is within reach of ipc
    int64_t drop_writes;              // what is stored through an IPC mapping never arrives
    int64_t flip_bit;                 // a message that MPI has received gets one wrong bit
    int64_t no_resident;              // the resident kernel never starts
    int64_t stall_at, die_at;         // =N: after exchange N the process stops, or is killed
    int64_t fail_mpi;                 // =N: the N-th MPI_Start returns an error
    int64_t wrong_stencil;            // the CPU computes star7, whatever `stencil` says
    int64_t uniform_speed;            // `speed = layers` has one layer
    int64_t any_config; // keys that contradict each other, as an unstable step, are not refused
} Faults;

const Faults *faults(void);
int world_rank(void); // needs MPI started

// The same on the rank that `rank` names, and all zeros on the others. Needs MPI started.
const Faults *faults_here(void);
