// The engine runs a plan: it exchanges halos, and overlaps that with the kernels that it is given.
// haloapp and the library's calls (halo.h) are its two clients. The step itself is in step.c.
// Functions are collective unless they say not.
#pragma once

#include "device/machine.h"
#include "halo/butterfly.h"
#include "halo/passes.h"
#include "halo/trace.h"

typedef struct Engine Engine;
typedef struct Stepper Stepper;

// All that these point to must outlive the engine.
typedef struct {
    EngineSettings settings;
    const Machine *machine;
    const Decomposition *split;
    const HaloPlan *plan;
    Device *device;
    Kernels *kernels;
    Stepper *stepper; // may be NULL
    void *sums;       // for StepMode.adds_sums; may be NULL
    // Each array's two time levels, which may be the same memory. Where the kernels store or
    // compute faces, they are whole allocations, which a neighbour can map.
    void *level[2][MAX_ARRAYS];
    void *spare; // for kernels that update a time level in place: takes the extra runs of `work`
    size_t staging_bytes; // of the device buffer for engine_transfer()
} EngineOptions;

// What an engine was given, and what it runs with.
typedef struct {
    EngineOptions options;
    Comm comm;                                 // its own
    TransportKind transport, path[DIRECTIONS]; // a transport may fall back on another
    Directions failed;                         // the links that did so because they failed its test
    bool needs_host;                           // in the exchange, on any rank
    int mpi_sends;                             // of this rank, in an exchange
    bool graphs, reduces_on_device;
    bool sweeps_whole;   // see engine_sweep_whole()
    bool one_piece;      // the bulk lane has no cells to update while the messages travel
    bool no_interior;    // nor would it have with a shell
    bool sweep_packs;    // the shell's sweep stores the faces that are sent
    bool one_pass;       // all `fuse` steps in one pass over memory
    int64_t batch_steps; // steps are queued this many at a time
    size_t device_bytes; // of its own buffers
} EngineInfo;

// Parts of the step can run alone, to be timed. They leave the field meaningless, but finite.
typedef enum {
    PARTS_BULK = 1, // no rank waits for another
    PARTS_EXCHANGE = 2,
    PARTS_REDUCTIONS = 4,
    PARTS_ALL = PARTS_BULK | PARTS_EXCHANGE | PARTS_REDUCTIONS,
} Parts;

typedef struct {
    Parts parts;
    Schedule schedule;
    Trace *trace;   // may be NULL; traced steps are not replayed from a graph
    bool adds_sums; // an exchange's last step adds to the options' `sums`
    int64_t step;   // how many have been taken, which tells a stepper when to reduce
    Lane lane;      // on which a step begins and ends. With overlap, only the bulk lane will do
} StepMode;

// A step with global reductions, of which the engine's is only a part.
struct Stepper {
    // Takes steps through engine_advance(), and returns how many.
    int64_t (*advance)(Stepper *stepper, StepMode mode, int64_t steps);
    // What that calls in place of step_advance(), with `adds_sums` if a reduction is due.
    void (*queue)(Stepper *stepper, StepMode mode, int steps);
    int64_t period;     // steps between reductions; as the only part, they follow every exchange
    bool has_levels;    // a step has many exchanges, of other engines too, so it cannot be traced
    bool pipelined;     // a reduction is under way during the next step
    const char *advice; // a sentence, for when the reductions bound the step
};

// The host queues at most this many batches ahead of the device.
enum { BATCHES_AHEAD = 3 };

// An engine can step once it is connected. These two fail on every rank if they fail on any.
Engine *engine_create(const EngineOptions *options, Error *error);
bool engine_connect(Engine *engine, TransportKind transport, Error *error); // replaces the last
void engine_free(Engine *engine);

// Connects an engine whose schedule is resident, through a transport that has windows. Bad input if
// the boxes or the machine do not allow it.
bool engine_make_resident(Engine *engine, TransportKind transport, Error *error);

// Sets `reduces_on_device`, unless the connected transport cannot reach all ranks, or their number
// has a prime factor above 13. The transport must be direct, or else there must be only one rank.
void engine_reduce_on_device(Engine *engine, size_t bytes);

// Queues such a reduction on the bulk lane, or else `beside` the next step's bulk kernel. It has no
// rounds unless reductions are among the mode's parts.
void engine_reduce(Engine *engine, StepMode mode, bool beside, Combine *combine, void *context);

// Not collective. False where a step needs the host, or a graph would be slower.
bool engine_suits_graphs(const Engine *engine);

// From here on, whole batches are replayed as graphs. `every_mode` records those of the analysis
// now too, so that no timed step pays for that.
void engine_use_graphs(Engine *engine, bool every_mode);

// Not collective. The same for kernels whose work may change: call it whenever it has. Each mode is
// recorded when it is next run.
void engine_renew_graphs(Engine *engine);

// Not collective. Whether steps sweep the whole box first, with no overlap.
void engine_sweep_whole(Engine *engine, bool whole);

// Not collective.
const EngineInfo *engine_info(const Engine *engine);
void *const *engine_arrays(const Engine *engine, int age); // 0: the latest step; 1: the other
StepMode engine_mode(const Engine *engine);                // the whole step, as it was set up

// What the emulated link adds to a collective: a tree of ranks takes its messages one after
// another.
double emulated_collective_seconds(const EngineInfo *info);

// Queues steps, never far ahead of the device. A multiple of `batch_steps` runs at full speed.
void engine_advance(Engine *engine, StepMode mode, int64_t steps);

// Queues 1 to `fuse` steps and their one exchange, with no stepper and no graph.
void step_advance(Engine *engine, StepMode mode, int steps);

// Not collective. The next step's boundary kernel waits for what is now queued on the bulk lane.
void engine_follow_bulk(Engine *engine, StepMode mode);

// Not collective. From here on, both time levels are these arrays, and no graph is replayed.
void engine_set_arrays(Engine *engine, void *const arrays[]);

// Exchanges the names of the two time levels. Nothing is copied, and no rank waits.
void engine_swap_levels(Engine *engine);

// Names them in a fixed way, before a new field is loaded. A batch has a graph for each
// naming, and those can differ in speed by 8%. So a trial and the run must start from the same one.
void engine_reset_levels(Engine *engine);

// An exchange with no computing, which first derives any edge stores. engine_exchange_poll() never
// waits, and is true once the host's part is done; engine_exchange_end() waits for that.
void engine_exchange_begin(Engine *engine, Lane lane);
bool engine_exchange_poll(Engine *engine);
void engine_exchange_end(Engine *engine);

// Derives the edge stores and the ghosts from the owned cells, and waits for that. Here and below,
// `arrays` are laid out as the plan's, and NULL means those of the latest step.
void engine_fill_ghosts(Engine *engine, void *const arrays[]);

// Every rank sends one message in `direction`, and times the link that ends here. All trips begin
// with an empty MPI message to the sender, who answers with another, with an empty message on the
// link's own path, or with the halo. NAN if no link ends here. Put a barrier before the first call,
// and between two calls for one direction.
typedef struct {
    double mpi, empty, with_halo;
} RoundTrips;
RoundTrips engine_time_link(Engine *engine, int direction);

// Not collective. The host waits for an event, or until every lane is idle. engine_idle() is one
// turn of any other wait, which began at `since` (NAN on the first turn). They call fatal() once
// the device has waited for a neighbour for longer than its `peer_timeout`.
void engine_wait(Engine *engine, Event *event);
void engine_drain(Engine *engine);
void engine_idle(Engine *engine, double *since);

// Not collective. A device must not be left waiting for a neighbour: call engine_abandon() before
// the process gives up.
void engine_abandon(Engine *engine);

// Drains the lanes, and meets the other ranks.
void engine_barrier(Engine *engine);

// A barrier, after which the ranks fall into the rhythm of steps of those parts. Returns the time.
double engine_start_timing(Engine *engine, Parts parts);

// Not collective. Copies local cells, ghosts too, between one store and [z][y][x] host memory.
// Variables are numbered through all arrays.
typedef enum { TO_HOST, TO_DEVICE } Way;
void engine_transfer(Engine *engine, void *const arrays[], Way way, int store, int variable,
                     Box box, void *values);

// Not collective. Queues a kernel that does next to nothing.
void engine_queue_tiny_kernel(Engine *engine);

typedef struct {
    int64_t checked, wrong; // over all ranks
    struct {
        int array, variable; // the second within the first
        char place[160];
    } first; // of the wrong ones, on the lowest rank that has any
} GhostCheck;

// Compares every ghost of the halo with its owner's cell, bit for bit.
GhostCheck engine_check_ghosts(Engine *engine, void *const arrays[]);
