// Where the ranks run: their hosts, and how they share each host's GPUs and cores.
#pragma once

#include "device/affinity.h"
#include "device/device.h"
#include "util/comm.h"
#include "util/interval.h"

// What one rank runs on.
typedef struct {
    char host[HOST_BYTES];
    char cpus[128]; // the affinity mask, as "0-3,8"
    int cores, threads;
    int local_rank, local_ranks; // on its host
    bool shares_cores;           // more threads than cores
    Gpu gpu;                     // zeros on the CPU backend
    int gpu_ranks;               // ranks with this GPU's UUID
    int processor;               // the lowest of those ranks; on the CPU backend, this one
} RankInfo;

typedef struct {
    Comm comm, host_comm; // all ranks; those on this host
    Backend backend;
    RankInfo own;
    CpuSet cpus;       // this rank's
    int first_on_gpu;  // the lowest local rank with this rank's GPU
    int *host_of_rank; // hosts numbered from 0
    int hosts, gpus;
    int ranks_per_gpu;                   // the most
    bool mps, mps_unknown, shares_cores; // on any rank
    bool time_sliced;    // some GPU is shared without MPS, as far as its driver tells
    bool has_priorities; // on every rank
    char why_cpu[160];   // why a run that was free to use GPUs uses none; else empty
} Machine;

// These four are collective. A machine has the CPU backend until it is given a GPU.
Machine machine_create(MPI_Comm ranks);
void machine_use_gpu(Machine *machine, int index);
void machine_share_cores(Machine *machine, CoreClaim claim); // adds the thread's mask and quota
void machine_free(Machine *machine);

// Collective. The longest that any GPU or core worked, given when this rank's work began and ended.
// Ranks that share one may overlap or take turns, so the union of their intervals counts.
double machine_busy_seconds(const Machine *machine, Interval own);

Device *machine_create_device(const Machine *machine, Priority priority, bool sends_messages,
                              double peer_timeout);

// Collective. Keeps a new device's bulk lane off `count` multiprocessors: 0 unless it is a GPU.
bool machine_reserve_sms(const Machine *machine, Device *device, int count, Error *error);

// The share of its GPU's threads that MPS lets this rank use, as far as its environment tells.
double mps_thread_percentage(const RankInfo *own);

// A tuning variable that ranks have in their environments.
typedef struct {
    char name[64], value[256];
    int rank; // -1: every rank has this value
} Setting;

// Collective. This rank's share of the job's settings, to be freed. Rank 0 has those that all ranks
// agree on. Any other value goes to the first rank of each host that holds it.
Setting *environment_settings(const Machine *machine, int *count);
