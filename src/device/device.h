// What a backend can do. Work is queued on lanes (CUDA streams, or their emulation on the CPU): it
// runs later, in order within a lane, and in any order across lanes unless an event ties them.
// Arguments are copied when work is queued. A failed call ends the job through fatal().
#pragma once

#include "config/config.h"
#include "grid/layout.h"

typedef enum { LANE_BULK, LANE_BOUNDARY, LANE_COPY_OUT, LANE_COPY_IN, LANES } Lane;

typedef enum {
    MEMORY_DEVICE, // where kernels work
    MEMORY_PINNED, // host memory that copy() reaches without blocking
} Memory;

typedef struct Backend Backend;
typedef struct Event Event;
typedef struct Graph Graph;

// Advances disjoint boxes of every variable by `steps` steps in one pass over memory.
// Reads `from` up to steps x radius cells around the boxes (x ghosts from the edge store on their
// side, if the layout has edge stores). Writes exactly the boxes' cells of `to`, in every store
// that holds them. With edge stores `steps` is 1 and the one box is the owned box.
typedef struct {
    const Layout *layout;
    int steps;
    int extra_runs; // `work` - 1: does it all again, as part of the same launch
    int box_count;
    Box box[BOX_MAX_PARTS];
} Sweep;

// The arrays that pieces name: the two time levels, then one per direction.
enum { BUFFER_OLD, BUFFER_NEW, BUFFER_MESSAGE, BUFFERS = BUFFER_MESSAGE + DIRECTIONS };

// Moves a block of cells of every variable from one view to another. Both views put the block's
// first cell at (0, 0, 0). Only `to` may have negative strides: that is how walls mirror.
typedef struct {
    int64_t size[AXES];
    int from_buffer, to_buffer;
    View from, to;
    bool update; // store the stencil's next value, not the cell itself
    bool negate;
    bool one_variable; // only the one that the views start at
} Piece;

enum { MAX_TERMS = 3 };

// A field as a function of global position; see src/physics/formula.h. Tables are in host memory.
typedef struct {
    int64_t grid[AXES], corner[AXES]; // the global size, and this rank's first cell
    int variable;
    bool random;
    uint64_t seed;
    int terms; // otherwise, the sum over terms of amplitude * table[x] * table[y] * table[z]
    double amplitude[MAX_TERMS];
    const double *table[AXES]; // [terms][the layout's size on that axis]
} Formula;

typedef struct {
    uint64_t checksum; // the wrapping sum of every owned cell's formula_cell_hash()
    double difference; // the largest |cell - formula|; infinite if any cell is not finite
} Survey;

// Stores into other ranks' device memory, and signals that stay on the device.
typedef struct {
    char bytes[64];
} PeerHandle;

typedef struct {
    int signal_count, wait_count;
    uint32_t *signal[DIRECTIONS], *wait[DIRECTIONS];
} Handshake;

typedef struct {
    bool (*reaches)(Backend *backend, const char *uuid);
    bool (*share)(Backend *backend, void *allocation, PeerHandle *handle, Error *error);
    void *(*open)(Backend *backend, const PeerHandle *handle, Error *error);
    void (*close)(Backend *backend, void *opened);
    // Sets the `signal` flags, releasing all earlier writes on the lane; then holds the lane until
    // every `wait` flag is set, acquires what their setters released, and clears them.
    void (*handshake)(Backend *backend, Lane lane, const Handshake *flags);
    // Lets every handshake, queued or running, give up, so that the process can end.
    void (*abandon)(Backend *backend);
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
    bool (*load)(Backend *backend, NcclId *id, Error *error);
    bool (*join)(Backend *backend, const NcclId *id, int rank, int ranks, Error *error);
    // One group. Between two ranks, the n-th send meets the n-th receive.
    void (*exchange)(Backend *backend, Lane lane, const NcclCall *calls, int count);
    void (*leave)(Backend *backend, bool abandon);
} NcclOps;

// Records what is queued between begin and end, starting from and ending on the bulk lane.
typedef struct {
    void (*begin)(Backend *backend);
    Graph *(*end)(Backend *backend);
    void (*launch)(Backend *backend, Graph *graph);
    void (*free)(Backend *backend, Graph *graph);
} GraphOps;

struct Backend {
    // Zeroed and 256-byte aligned; NULL if there is not enough.
    void *(*allocate)(Backend *backend, Memory memory, size_t bytes);
    void (*release)(Backend *backend, Memory memory, void *pointer);

    void (*sweep)(Backend *backend, Lane lane, const Sweep *sweep, const void *from, void *to);
    // No piece writes what another one of the same call reads or writes.
    void (*move)(Backend *backend, Lane lane, const Piece *pieces, int count,
                 void *const buffers[BUFFERS]);
    // memcpy between any two kinds of memory, and the same by a kernel within device memory.
    void (*copy)(Backend *backend, Lane lane, void *to, const void *from, size_t bytes);
    void (*copy_kernel)(Backend *backend, Lane lane, void *to, const void *from, size_t bytes);

    Event *(*event_create)(Backend *backend, bool timed);
    void (*event_free)(Backend *backend, Event *event);
    void (*record)(Backend *backend, Lane lane, Event *event);
    // Holds the lane until the event's latest record, as of this call, is reached.
    void (*wait)(Backend *backend, Lane lane, Event *event);
    // Never blocks, and runs no work. True for an event that was never recorded.
    bool (*reached)(Backend *backend, Event *event);
    double (*seconds_between)(Backend *backend, Event *begin, Event *end);
    // The host has nothing else to do: a backend that computes on the host runs a short slice of
    // its queued work. Every wait on the host is a loop around this and reached().
    void (*progress)(Backend *backend);

    // These need idle lanes, and are done when they return. fill() and survey() cover the owned
    // cells of one variable in the main store; poison() sets every bit, which is a NaN.
    void (*fill)(Backend *backend, const Layout *layout, void *field, const Formula *formula);
    Survey (*survey)(Backend *backend, const Layout *layout, const void *field,
                     const Formula *formula);
    void (*poison)(Backend *backend, void *memory, size_t bytes);

    // Whether sweep() takes this many steps (2 or more) at once. If so, sets the thinnest boxes
    // that it advances without waste.
    bool (*fuses)(Backend *backend, int steps, int64_t thickness[AXES]);

    // Names a span of host time for a profiler.
    void (*range_push)(Backend *backend, const char *name);
    void (*range_pop)(Backend *backend);

    void (*free)(Backend *backend);

    const PeerOps *peer; // these three are NULL where there is no such thing
    const NcclOps *nccl;
    const GraphOps *graph;
};

typedef struct {
    Stencil stencil;
    Precision precision;
    double alpha;
    int variables;
    Priority priority;
    int threads;           // cpu
    bool shares_cores;     // cpu: more threads than cores, so never spin
    bool without_messages; // cpu: the host has nothing to poll between slices
    bool time_sliced;      // cuda: other ranks take turns on this GPU
    double peer_timeout;   // cuda: bounds every wait inside a kernel
} BackendOptions;

Backend *cpu_backend_create(const BackendOptions *options);
const char *cpu_backend_simd(void); // the instruction set that it picks here

typedef struct {
    char name[96], uuid[48];
    bool has_priorities, under_mps;
    int driver_version, runtime_version; // 1000 x major + 10 x minor
} Gpu;

// A build without CUDA has these too, and finds no GPU. `why_none` explains a count of 0.
int cuda_gpu_count(const char **why_none);
void cuda_gpu_prefer(int index); // selects it if that works; failing is left to cuda_gpu_select
Gpu cuda_gpu_select(int index);
size_t cuda_free_bytes(void);
Backend *cuda_backend_create(const BackendOptions *options); // on the selected GPU
const char *cuda_build_description(void);                    // NULL without CUDA
