// How an engine is to run its steps. Needs no MPI, so that the config can be checked without it.
#pragma once

#include "halo/transport/table.h"

enum { MAX_FUSE = 4 };

typedef enum { SCHEDULE_OVERLAP, SCHEDULE_SERIAL, SCHEDULE_RESIDENT } Schedule;
typedef enum { FIRST_BOUNDARY, FIRST_BULK } LaunchFirst;

typedef struct {
    Schedule schedule;
    LaunchFirst launch_first;
    int fuse;          // steps per exchange
    int most_fuse;     // that the kernels would allow, for advice
    int radius;        // the cells that one step reaches
    int work;          // times that each sweep runs
    bool single_steps; // it is asked for one step at a time, so a batch is one

    bool mpi_reads_device;                      // CUDA-aware MPI, or a device that is the host
    double link_latency_us, link_bandwidth_gbs; // of an emulated link; 0: none
    int ipc_ranks;        // ipc joins only ranks with equal rank / ipc_ranks; 0: the whole host
    double grace_seconds; // after `peer_timeout`, for a watchdog above the engine to speak first
} EngineSettings;
