// A transport carries packed messages between neighbours: start, progress, finish.
#pragma once

#include "halo/plan.h"
#include "halo/trace.h"

// Messages arrive in two slots by turns. A neighbour can be one exchange ahead but never two, as
// it needs this rank's next message first, and that is packed after the slot has been unpacked.
enum { SLOTS = 2 };

typedef struct {
    Lane lane; // packs and unpacks
    Directions sends, receives;
    Event *const *packed; // by direction; recorded only for a transport that needs the host
    Trace *trace;
} Exchange;

typedef enum { EXCHANGE_WAITING, EXCHANGE_MOVING, EXCHANGE_DONE } ExchangeState;

typedef struct Transport Transport;
struct Transport {
    // The pack has been queued. Queues, or posts, whatever can be.
    void (*start)(Transport *transport, const Exchange *exchange);
    // Only where the host is needed: called until it says that the host's part is done.
    ExchangeState (*progress)(Transport *transport, const Exchange *exchange);
    // Work queued on the lane after this sees the messages.
    void (*finish)(Transport *transport, const Exchange *exchange);
    // Only where the device waits for neighbours: ends those waits if it can, and returns the
    // directions that are known to have sent nothing.
    Directions (*abandon)(Transport *transport);
    void (*free)(Transport *transport); // collective; lanes are idle

    bool needs_host;
    int slot; // of the exchange under way, or the next
    // Where the pack writes, which may be a neighbour's memory, and where the unpack reads.
    void *outbox[SLOTS][DIRECTIONS], *inbox[SLOTS][DIRECTIONS];
    TransportKind path[DIRECTIONS];
    size_t device_bytes;
    Directions awaited; // the messages that the host is waiting for
    double received_at; // when the host saw the latest exchange's last message
};

typedef struct {
    const Config *config;
    const HaloPlan *plan;
    Backend *backend;
    const Seat *seat;
    bool mpi_reads_device; // CUDA-aware MPI, or a backend whose memory is the host's
} TransportSetup;

// These two carry the given directions, and are not collective.
Transport *transport_mpi_create(const TransportSetup *setup, Directions directions);
Transport *transport_staged_create(const TransportSetup *setup, Directions directions);

// Collective; NULL on every rank if any fails.
Transport *transport_ipc_create(const TransportSetup *setup, Error *error);
Transport *transport_nccl_create(const TransportSetup *setup, Error *error);

// One allocation with `slots` aligned buffers for each direction, after `header_bytes`.
typedef struct {
    char *memory;
    Memory kind;
    size_t bytes;
    void *buffer[SLOTS][DIRECTIONS]; // with one slot, both name the same buffers
} Mailbox;

enum { MAILBOX_ALIGNMENT = 256 };

Mailbox mailbox_create(const TransportSetup *setup, Memory kind, Directions directions, int slots,
                       size_t header_bytes);
void mailbox_free(Backend *backend, Mailbox *mailbox);

// Packs into `out` and unpacks from `in`.
void transport_use_mailboxes(Transport *transport, TransportKind kind, const Mailbox *out,
                             const Mailbox *in);
