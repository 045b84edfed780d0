// A transport carries packed messages between neighbours. table.h lists them.
#pragma once

#include "device/machine.h"
#include "halo/needs.h"
#include "halo/plan.h"
#include "halo/settings.h"
#include "halo/trace.h"

// Messages arrive in two slots by turns. A neighbour can be one exchange ahead but never two, as
// it needs this rank's next message first, and that is packed after the slot has been unpacked.
enum { SLOTS = 2 };

// A halo's MPI tag is the direction that it travels in, which tells the two faces apart when one
// peer is on both sides. Other messages add one of these to their direction.
enum { SWAP_TAG = DIRECTIONS, GREETING_TAG = 2 * DIRECTIONS, PROBE_TAG = 3 * DIRECTIONS };

typedef struct {
    Lane lane; // packs and unpacks
    int slot;
    Directions sends, receives;
    Event *const *packed; // by direction; recorded only for a transport that needs the host
    Trace *trace;
    bool empty; // a direct transport only signals, so that its latency can be timed
    int round;  // of the plan
    void *const *arrays;
    const Copies *copies; // for the pack and the unpack
} Exchange;

typedef enum { EXCHANGE_WAITING, EXCHANGE_MOVING, EXCHANGE_DONE } ExchangeState;

// One allocation with aligned buffers for each direction. Those of one peer and round lie side by
// side, in the order of the sender's directions, so that one MPI message can carry several.
typedef struct {
    char *memory;
    int order[DIRECTIONS], count;    // its directions, as they lie in a slot
    void *buffer[SLOTS][DIRECTIONS]; // with one slot, both name the same buffers
    size_t bytes[DIRECTIONS], all_bytes;
} Mailbox;

enum { MAILBOX_ALIGNMENT = 256 };

// Device mailboxes that pass from one transport to the next. UCX keeps a neighbour's buffers mapped
// after they are freed, so new ones for each of many neighbours would fill the GPU.
typedef struct {
    Mailbox *spare;
    int count;
} MailboxPool;

void mailbox_pool_free(MailboxPool *pool, Device *device);

typedef struct {
    const Comm *comm;
    const RankInfo *own;
    const EngineSettings *settings;
    const HaloPlan *plan;
    Device *device;
    size_t window_bytes; // the same on every rank
    void *field[2];      // the time levels, as whole allocations, if messages may land in them
    MailboxPool *pool;   // may be NULL
} TransportSetup;

typedef struct Transport Transport;
struct Transport {
    // Begins a round, whose pack has been queued. Queues, or posts, whatever can be.
    void (*start)(Transport *transport, const Exchange *exchange);
    // Only with `landing`: holds the lane until those neighbours have done with the ghosts that the
    // pack is about to replace, and tells them the same.
    void (*make_way)(Transport *transport, const Exchange *exchange);
    // Only with `needs_host`: called until it says that the host's part is done. Work queued on
    // the lane after that sees the messages; without `needs_host`, work queued after start() does.
    ExchangeState (*progress)(Transport *transport, const Exchange *exchange);
    // Only where the device waits for neighbours: ends those waits if it can, and returns the
    // directions that are known to have sent nothing.
    Directions (*abandon)(Transport *transport);
    // Optional, and may be collective. Releases what `state` holds, even if it is only half set up.
    void (*close)(Transport *transport);

    TransportSetup setup;
    Directions directions; // those that it carries
    void *state;           // its own; freed with it
    Mailbox out, in;       // on the device; freed with it
    size_t device_bytes;
    void *seen;    // from peers_prepare(): the host's copy of the flags; freed with it,
    Event *copied; // as is this

    bool needs_host;
    int mpi_sends; // in a whole exchange
    // Where the pack writes, which may be a neighbour's memory, and where the unpack reads.
    void *outbox[SLOTS][DIRECTIONS], *inbox[SLOTS][DIRECTIONS];
    // With TRANSPORT_HAS_WINDOWS: zeroed memory of each direct neighbour, and this rank's own, that
    // kernels may read and write.
    void *window[DIRECTIONS];
    Directions landing;         // where messages can land; then these two are set:
    Copies copies;              // in place of the plan's
    void *field[2][DIRECTIONS]; // the neighbours' time levels
    TransportKind path[DIRECTIONS];
    Directions failed;  // its own test at set-up, and so took another path
    Directions awaited; // the messages that the host is waiting for
    double received_at; // when the host saw the latest exchange's last message
};

// Collective, with idle lanes. NULL on every rank if any fails.
Transport *transport_create(TransportKind kind, const TransportSetup *setup, Error *error);
void transport_free(Transport *transport); // accepts NULL

// Each fills in a transport that has only its `setup` and `directions`. Those of mpi and staged
// are not collective.
#define TRANSPORT_OPEN(kind, name, flags)                                                          \
    bool transport_##name##_open(Transport *transport, Error *error);
FOR_EACH_TRANSPORT(TRANSPORT_OPEN)

#define CUDA_AWARE_ADVICE                                                                          \
    "Use transport = staged, which works with any MPI, or build against a CUDA-aware one: "        \
    "environment.yml installs one without root (see docs/cluster.md)"

// mpi.c. Collective. On GPUs, `auto` becomes whether every rank's MPI says that it takes device
// pointers.
Choice cuda_aware_choose(const Machine *machine, Choice asked);

// A transport's library may keep the mailboxes in a heap of its own on the GPU, which grows by
// multiples of this. The library takes the first as it starts, and any allocation may need more.
static const int64_t HEAP_STEP[TRANSPORT_KINDS] = {[TRANSPORT_NVSHMEM] = 512 << 20};

// The most that one rank's heap takes to hold mailboxes of that size. 0 where there is no heap.
static inline int64_t heap_bytes(TransportKind kind, int64_t mailbox_bytes) {
    const int64_t step = HEAP_STEP[kind];
    return step ? step + round_up(larger(mailbox_bytes, 1), step) : 0;
}

typedef struct {
    Memory memory;
    bool incoming;
    int slots; // buffers for each direction
    size_t header_bytes;
} MailboxKind;

// False if memory is short.
bool mailbox_create(Mailbox *mailbox, Transport *transport, Directions directions, MailboxKind kind,
                    Error *error);

// Creates `out` and `in`, and packs and unpacks all of the transport's messages there.
bool transport_use_mailboxes(Transport *transport, TransportKind path, int in_slots, Error *error);
