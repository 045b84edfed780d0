// A device's runtime: memory, lanes, events, copies and graphs. It knows no equation.
//
// Work is queued on lanes, which are CUDA streams or their emulation on the CPU. It runs later, in
// order within a lane, and in any order across lanes unless an event ties them. Arguments are
// copied when work is queued. A failed call goes to fatal().
#pragma once

#include "device/contention.h"
#include "grid/layout.h"
#include "util/clock.h"
#include "util/error.h"

typedef enum { BACKEND_AUTO, BACKEND_CUDA, BACKEND_CPU } Backend;
typedef enum { PRIORITY_HIGH, PRIORITY_EQUAL, PRIORITY_INVERTED } Priority; // of the boundary lane

// LANE_CALLER is the stream that a caller of the library passes.
typedef enum { LANE_BULK, LANE_BOUNDARY, LANE_COPY_OUT, LANE_COPY_IN, LANE_CALLER, LANES } Lane;

typedef enum {
    MEMORY_DEVICE, // where kernels work
    MEMORY_PINNED, // host memory that copy() reaches without blocking
} Memory;

enum { MAX_RESERVED_SMS = 1000 };

typedef struct Device Device;
typedef struct Event Event;
typedef struct Graph Graph;

// A strided copy of a block of cells, between two of the buffers that move() is given. Both views
// put the block's first cell at (0, 0, 0). A negative stride mirrors it.
typedef struct {
    int64_t size[AXES];
    int64_t corner[AXES]; // the first cell that it copies, in its rank's coordinates
    int array;            // of its plan
    int variables, value_bytes;
    Number number;
    int from_buffer, to_buffer;
    View from, to;
    bool negate;
    bool adds; // to what is there, in place of replacing it
    int turn;  // see move()
    // Columns of padding before and after it in `to`, which may be given any value. A GPU writes
    // them too, since it would have to read a sector before it wrote only part.
    int spare[2];
} Piece;

// Computes a box of cells, or on a GPU launches that on `stream`.
typedef void BoxFunction(void *context, const Box *box, void *stream);

// Stores into other ranks' device memory, and signals that stay on the device.
typedef struct {
    char bytes[64];
} PeerHandle;

typedef struct {
    int signal_count, wait_count;
    uint32_t *signal[DIRECTIONS], *wait[DIRECTIONS];
    bool without_atomics; // some flag is across a link that has none
} Handshake;

// What this GPU can do to another's memory. Of a hidden one, only a try can tell.
typedef enum { PEER_UNREACHABLE, PEER_HIDDEN, PEER_STORES, PEER_ATOMICS } PeerAccess;

typedef struct {
    PeerAccess (*reaches)(Device *device, const char *uuid);
    bool (*share)(Device *device, void *allocation, PeerHandle *handle, Error *error);
    void *(*open)(Device *device, const PeerHandle *handle, Error *error);
    void (*close)(Device *device, void *opened);
    // Sets the `signal` flags, releasing all earlier writes on the lane; then holds the lane until
    // every `wait` flag is set, acquires what their setters released, and clears them.
    void (*handshake)(Device *device, Lane lane, const Handshake *flags);
    // Lets every handshake, queued or running, give up, so that the process can end.
    void (*abandon)(Device *device);
} PeerOps;

typedef struct {
    char bytes[128];
} NcclId;

typedef struct {
    bool send;
    int peer;
    void *buffer;
    size_t bytes;
} NcclCall;

typedef struct {
    // Bad input if the library is missing. Makes the communicator's id, unless that is NULL.
    bool (*load)(Device *device, NcclId *id, Error *error);
    // Sets the device's nccl_comm, which lasts until leave() or until the device is freed.
    bool (*join)(Device *device, const NcclId *id, int rank, int ranks, Error *error);
    // One group. Between two ranks, the n-th send meets the n-th receive.
    void (*exchange)(Device *device, Lane lane, const NcclCall *calls, int count);
    void (*leave)(Device *device, bool abandon);
    void (*poll)(Device *device); // the only way to learn of a network error
} NcclOps;

typedef struct {
    char bytes[128];
} NvshmemId;

// Copies to a peer, and then sets its signal from 0 to 1. All three addresses are symmetric.
typedef struct {
    void *to;
    const void *from;
    size_t bytes;
    uint64_t *signal;
    int peer;
    bool returns_early; // the source is in use until the next quiet()
} Put;

// NVSHMEM belongs to the process, not to one device. Bad input wherever it cannot run.
typedef struct {
    // Makes the id that the ranks join by, unless that is NULL.
    bool (*load)(Device *device, NvshmemId *id, Error *error);
    bool (*join)(Device *device, const NvshmemId *id, int rank, int ranks, Error *error);
    bool (*can_signal)(Device *device, Error *error); // not on every shared GPU
    // These three are collective. Every rank allocates the same size; NULL if there is not enough.
    void (*leave)(Device *device);
    void *(*allocate)(Device *device, size_t bytes);
    void (*release)(Device *device, void *memory);
    void (*put_signal)(Device *device, Lane lane, const Put *put);
    void (*quiet)(Device *device, Lane lane);
    bool (*is_mapped)(Device *device, const void *memory, int peer); // or else across a network
} NvshmemOps;

// Records what is queued between begin and end, starting from and ending on the bulk lane.
typedef struct {
    void (*begin)(Device *device);
    Graph *(*end)(Device *device);
    void (*launch)(Device *device, Lane lane, Graph *graph);
    void (*free)(Device *device, Graph *graph);
} GraphOps;

typedef struct {
    Backend backend;
    Priority priority;
    int threads;           // cpu
    bool shares_cores;     // more threads than cores, so never spin
    bool without_messages; // cpu: the host has nothing to poll between slices
    bool time_sliced;      // cuda: other ranks take turns on this GPU
    int ranks_at_once;     // cuda: that run on this GPU together, under MPS; at least 1
    double peer_timeout;   // seconds that the device may wait for a neighbour
} DeviceOptions;

// Seconds until a kernel gives up on a neighbour. The host's time-out comes first, and explains
// itself.
static inline double device_patience(const DeviceOptions *options) {
    return 2 * options->peer_timeout + 5;
}

struct Device {
    DeviceOptions options;

    // Zeroed and 256-byte aligned; NULL if there is not enough. release() accepts NULL.
    void *(*allocate)(Device *device, Memory memory, size_t bytes);
    void (*release)(Device *device, Memory memory, void *pointer);
    void (*set_bytes)(Device *device, void *memory, int value, size_t bytes); // needs idle lanes
    bool (*can_access)(Device *device, const void *pointer);

    // Runs the pieces turn by turn, from 0. None writes what another of its turn reads or writes.
    void (*move)(Device *device, Lane lane, const Piece *pieces, int count, void *const buffers[]);
    // memcpy between any two kinds of memory, and the same by a kernel within device memory.
    void (*copy)(Device *device, Lane lane, void *to, const void *from, size_t bytes);
    void (*copy_kernel)(Device *device, Lane lane, void *to, const void *from, size_t bytes);
    // A GPU calls the function at once, with the lane's stream. The CPU calls it in its turn.
    void (*call)(Device *device, Lane lane, BoxFunction *function, void *context, Box box);

    Event *(*event_create)(Device *device, bool timed);
    void (*event_free)(Device *device, Event *event);
    void (*record)(Device *device, Lane lane, Event *event);
    // Holds the lane until the event's latest record, as of this call, is reached.
    void (*wait)(Device *device, Lane lane, Event *event);
    // Never blocks, and runs no work. True for an event that was never recorded.
    bool (*reached)(Device *device, Event *event);
    double (*seconds_between)(Device *device, Event *begin, Event *end);
    // Every wait on the host is a loop around this and reached(). A device that computes on the
    // host runs a short slice of its queued work, and returns whether there was any.
    bool (*progress)(Device *device);
    // Keeps an idle GPU busy for that long, and tells how much of it other processes took. NULL
    // where the host's scheduler keeps that account.
    Contention (*contention)(Device *device, double seconds);

    // Keeps the bulk lane off at least that many multiprocessors, and sets `reserved_sms`. Call it
    // once, with idle lanes. Bad input if the GPU cannot; NULL on the CPU.
    bool (*reserve_sms)(Device *device, int count, Error *error);
    int reserved_sms;

    // Begins a named span of host time for a profiler, or with NULL ends the latest.
    void (*annotate)(const char *name);
    void (*free)(Device *device);

    const PeerOps *peer; // these four are NULL where there is no such thing
    const NcclOps *nccl;
    const NvshmemOps *nvshmem;
    const GraphOps *graph;
    void *nccl_comm, *caller_stream;
};

// Holds one lane until another has done all that is queued on it.
static inline void device_order(Device *device, Lane first, Lane then, Event *event) {
    device->record(device, first, event);
    device->wait(device, then, event);
}

// Whether the lane does all that is queued on it within that many seconds.
static inline bool device_reaches(Device *device, Lane lane, Event *event, double seconds) {
    const double deadline = clock_now() + seconds;
    device->record(device, lane, event);
    while (!device->reached(device, event) && clock_now() < deadline)
        device->progress(device);
    return device->reached(device, event);
}

Device *cpu_device_create(const DeviceOptions *options);

typedef struct {
    char name[96], uuid[48];
    bool has_priorities, under_mps;
    bool flushes_remote_writes;          // when a stream waits for one
    bool mps_unknown;                    // the driver is too old to tell, so `under_mps` is false
    int driver_version, runtime_version; // 1000 x major + 10 x minor
} Gpu;

// A build without CUDA has these too, and finds no GPU. `why_none` explains a count of 0 or less.
enum { GPUS_UNUSABLE = -1 }; // the host has some, but CUDA cannot start
int cuda_gpu_count(const char **why_none);
int cuda_gpu_current(void);
const char *cuda_gpu_try(int index); // selects it; NULL if it can run this build, or else why not
Gpu cuda_gpu_select(int index);
size_t cuda_free_bytes(void);
Device *cuda_device_create(const DeviceOptions *options); // on the selected GPU
const char *cuda_build_description(void);                 // NULL without CUDA
