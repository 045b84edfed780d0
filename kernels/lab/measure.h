// The GPU side of halolab's experiments. Each call measures on the first visible GPU, after a
// warm-up that loads its kernels, and returns medians. Times are in seconds.
// A failed call ends the process through fatal().
#pragma once

#include "halo/plan.h"

typedef enum { STREAM_DEFAULT, STREAM_LOW, STREAM_HIGH } StreamPriority;

// ---- priority: the solver's bulk kernel, then the pack on another stream.

typedef struct {
    StreamPriority pack_priority, bulk_priority;
    bool copy;            // a device-to-device copy takes the pack's place
    bool alone;           // no bulk kernel
    int planes_per_block; // of the bulk kernel; 0: the solver's choice
} PriorityCase;

typedef struct {
    double pack_end, bulk_end; // from just before the bulk kernel
} PriorityTimes;

// Measures `count` cases on one star7 field in double precision.
typedef void MeasurePriority(const HaloPlan *plan, const PriorityCase *cases, PriorityTimes *times,
                             int count);

// ---- reserve: a bulk kernel that fills the GPU, then a small kernel that stands for the pack.

enum { RESERVE_DELAY_MICROSECONDS = 20, RESERVE_PACK_MICROSECONDS = 10 };

typedef enum { REMEDY_NONE, REMEDY_PRIORITY, REMEDY_RESERVE, REMEDIES } Remedy;

typedef struct {
    bool compute_bound;
    int waves; // of the bulk's blocks: the fewer, the longer each block
    Remedy remedy;
} ReserveCase;

typedef struct {
    int bulk, pack; // the multiprocessors that a kernel on each stream ran on
} SmsUsed;

typedef struct {
    int asked;
    size_t array_bytes; // of each of two
    int granted;        // if 0, the cases that need them are left out
    Error why_not;
    SmsUsed launched, replayed; // on the streams; from a graph
} Reservation;

typedef void MeasureReserve(Reservation *reservation, const ReserveCase *cases,
                            PriorityTimes *times, int count);

// ---- first-start: a kernel A of few blocks, and a kernel B that fills the GPU many times over.

enum { START_A_BLOCKS = 8, START_A_MICROSECONDS = 200 };
enum { START_B_WAVES = 100, START_B_MICROSECONDS = 20 };

typedef struct {
    bool two_streams, a_first, a_has_priority;
    bool queued; // both wait for an earlier kernel, as in a time loop whose host runs ahead
} StartCase;

typedef struct {
    double a_begin, a_end, b_begin, b_end; // from whichever began first
} StartTimes;

typedef StartTimes MeasureFirstStart(StartCase which);

// ---- launch-order: streams of one-block kernels, so that only queueing limits concurrency.

enum { ORDER_KERNELS = 8, ORDER_KERNEL_MICROSECONDS = 200 };

typedef enum { EVENTS_NONE, EVENTS_UNTIMED, EVENTS_TIMED } LoopEvents;

typedef struct {
    int streams;
    bool interleaved;  // otherwise stream by stream
    LoopEvents events; // one after every kernel
} OrderCase;

typedef struct {
    double submit, total; // the host's loop; until the last kernel has ended
} OrderTimes;

typedef OrderTimes MeasureLaunchOrder(OrderCase which);

// ---- threads: empty kernels, so that only the cost of launching shows.

enum { THREADS_MAX = 8, THREADS_KERNELS = 100 };

typedef enum { SUBMIT_THREAD_EACH, SUBMIT_ONE_THREAD, SUBMIT_GRAPH } Submitter;

typedef struct {
    double call;        // a thread's time in launch calls, per kernel that it launches
    double per_kernel;  // from the first launch until all have ended, over all kernels
    double start_delay; // one kernel a stream: from the first launch until the last has started
} ThreadTimes;

typedef ThreadTimes MeasureThreads(Submitter submitter, int streams);

// ---- queue-depth: operations submitted behind a kernel that does not end.

enum { DEPTH_MAX_OPERATIONS = 20000, DEPTH_CHAIN_LINK = 500 };

typedef enum { FILL_KERNELS, FILL_COPIES, FILL_BOTH } Filler;

typedef struct {
    Filler filler;
    int streams;
    bool chained; // DEPTH_CHAIN_LINK operations a stream, each stream waiting for the one before;
                  // otherwise the streams take turns
} DepthCase;

typedef struct {
    int accepted; // calls that returned while the kernel still ran
    bool blocked; // the next one did not
} Depth;

typedef Depth MeasureQueueDepth(DepthCase which);

// ---- The GPU, and those measurements of it.

typedef struct {
    MeasurePriority *priority;
    MeasureReserve *reserve;
    MeasureFirstStart *first_start;
    MeasureLaunchOrder *launch_order;
    MeasureThreads *threads;
    MeasureQueueDepth *queue_depth;
    char name[96];
    int multiprocessors;
    int lowest_priority, highest_priority; // smaller numbers go first; equal: no priorities
    int driver_version, runtime_version;
    size_t free_bytes;
} LabGpu;

bool lab_gpu_find(LabGpu *gpu, Error *error);
