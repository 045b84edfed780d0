// The two ranks get a plan in which they are each other's only neighbour, in two directions: one
// for each size of message.
#include "halo/pair.h"

#include "util/wait.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LARGE, SMALL, SIZES };
enum { QUESTION, ANSWER }; // their slots, so that no flag is set twice in a row

// A connection that has been idle starts slowly, so a message is sent again straight away.
static const int TRIPS_IN_A_ROW[SIZES] = {2, 3};
enum { LEAST_TURNS = 2, MOST_TURNS = 50 };

// Of `peer_timeout`. A link that is dead between two live ranks is no case for the watchdog.
static const double PATIENCE = 0.9;

typedef struct {
    HaloPlan plan;
    Transport *transport;
} Connection;

struct PairLink {
    const Machine *machine;
    Device *device;
    const EngineSettings *settings;
    TransportKind kind;
    size_t bytes[SIZES];
    char (*hosts)[HOST_BYTES];
    uint64_t *on_host, *source; // the second, on the device, is what this rank sends
    Event *done, *packed[DIRECTIONS];
    int peer;
    Connection *connection;
    MailboxPool pool;
    double polled_at, longest_pause;
};

static uint64_t word_from(int rank, size_t index) {
    return splitmix64((uint64_t)rank << 40 ^ index);
}

static int direction_for(const PairLink *link, int size) {
    return link->machine->comm.rank < link->peer ? size : direction_opposite(size);
}

static void note_poll(PairLink *link) {
    const double now = clock_now();
    link->longest_pause = fmax(link->longest_pause, now - link->polled_at);
    link->polled_at = now;
}

static void idle(PairLink *link, double *since) {
    Transport *transport = link->connection->transport;
    const Comm *comm = &link->machine->comm;
    link->device->progress(link->device);
    note_poll(link);
    if (wait_turn(since) < PATIENCE * link->device->options.peer_timeout)
        return;
    if (transport->abandon)
        transport->abandon(transport);
    fatal("no answer from rank %d, on %s, to rank %d, on %s, within peer_timeout = %g s: one of "
          "the two, or the link between them, has failed",
          link->peer, link->hosts[link->peer], comm->rank, link->hosts[comm->rank],
          link->device->options.peer_timeout);
}

static void drain(PairLink *link) {
    link->device->record(link->device, LANE_BULK, link->done);
    for (double since = NAN; !link->device->reached(link->device, link->done);)
        idle(link, &since);
}

PairLink *pair_link_create(const Machine *machine, Device *device, const EngineSettings *settings,
                           TransportKind kind, size_t bytes, Error *error) {
    PairLink *link = allocate(1, sizeof *link);
    *link = (PairLink){machine,
                       device,
                       settings,
                       kind,
                       {bytes, SMALL_MESSAGE_BYTES},
                       comm_gather(&machine->comm, machine->own.host, HOST_BYTES),
                       device->allocate(device, MEMORY_PINNED, bytes),
                       device->allocate(device, MEMORY_DEVICE, bytes),
                       .done = device->event_create(device, false)};
    const bool ok =
        (link->on_host && link->source) ||
        error_set(error, STATUS_FAILURE, "cannot allocate a message of %zu bytes", bytes);
    if (!comm_agree(&machine->comm, ok, error) || !link->on_host) {
        pair_link_free(link);
        return NULL;
    }
    for (int direction = 0; direction < DIRECTIONS; direction++)
        link->packed[direction] = link->done; // a message is in place before it is timed
    for (size_t i = 0; i < bytes / sizeof *link->on_host; i++)
        link->on_host[i] = word_from(machine->comm.rank, i);
    device->copy(device, LANE_BULK, link->source, link->on_host, bytes);
    device_reaches(device, LANE_BULK, link->done, INFINITY);
    return link;
}

static void disconnect(Connection *connection) {
    if (connection)
        transport_free(connection->transport);
    free(connection);
}

void pair_link_free(PairLink *link) {
    if (!link)
        return;
    disconnect(link->connection);
    mailbox_pool_free(&link->pool, link->device);
    link->device->event_free(link->device, link->done);
    link->device->release(link->device, MEMORY_PINNED, link->on_host);
    link->device->release(link->device, MEMORY_DEVICE, link->source);
    free((void *)link->hosts);
    free(link);
}

size_t pair_link_bytes(const PairLink *link) {
    return link->bytes[LARGE];
}

static void pack(const PairLink *link, int size, int slot) {
    link->device->copy_kernel(link->device, LANE_BULK,
                              link->connection->transport->outbox[slot][direction_for(link, size)],
                              link->source, link->bytes[size]);
}

// The last transport outlives the opening of the next, or NVSHMEM would end in between.
bool pair_link_connect(PairLink *link, int peer, Error *error) {
    Connection *last = link->connection, *next = link->connection = allocate(1, sizeof *next);
    link->peer = peer;
    next->plan.rounds = 1;
    for (int size = 0; size < SIZES && peer != NO_RANK; size++)
        plan_add_neighbour(&next->plan, direction_for(link, size),
                           (Neighbour){peer, 0, link->bytes[size], link->bytes[size]});
    const TransportSetup setup = {&link->machine->comm,   &link->machine->own,
                                  link->settings,         &next->plan,
                                  .device = link->device, .pool = &link->pool};
    next->transport = transport_create(link->kind, &setup, error);
    disconnect(last);
    return next->transport;
}

TransportKind pair_link_path(const PairLink *link) {
    return link->connection->transport->path[direction_for(link, LARGE)];
}

bool pair_link_fell_back(const PairLink *link) {
    return link->connection->transport->failed;
}

// A direct message may travel as it is packed, so there the pack is timed too.
static void carry(PairLink *link, bool sends, int size, int slot) {
    Transport *transport = link->connection->transport;
    const Directions way = 1U << direction_for(link, size);
    const Exchange exchange = {LANE_BULK, slot, sends ? way : 0, sends ? 0 : way,
                               .packed = link->packed};
    if (sends && transport_has(pair_link_path(link), TRANSPORT_IS_DIRECT))
        pack(link, size, slot);
    transport->start(transport, &exchange);
    for (double since = NAN;
         transport->needs_host && transport->progress(transport, &exchange) != EXCHANGE_DONE;)
        idle(link, &since);
    if (!sends)
        drain(link);
}

static void make_trips(PairLink *link, bool asks, int size, double *best) {
    for (int trip = 0; trip < TRIPS_IN_A_ROW[size]; trip++) {
        const double start = clock_now();
        carry(link, asks, size, QUESTION);
        carry(link, !asks, SMALL, ANSWER);
        if (asks)
            *best = fmin(*best, clock_now() - start);
    }
}

Turns pair_link_time(PairLink *link, double seconds, Trips *best) {
    const Comm *comm = &link->machine->comm;
    pack(link, LARGE, QUESTION);
    drain(link);
    const double start = clock_now();
    struct {
        double spent, pause;
    } own = {0}, other = {0};
    Turns turns = {.pause = INFINITY};
    for (int turn = 0;
         turn < LEAST_TURNS || (turn < MOST_TURNS && fmax(own.spent, other.spent) < seconds);
         turn++) {
        link->polled_at = clock_now();
        link->longest_pause = 0;
        for (int end = 0; end < 2; end++) {
            const bool asks = end == (comm->rank > link->peer);
            make_trips(link, asks, SMALL, &best->small);
            make_trips(link, asks, LARGE, &best->large);
        }
        drain(link);
        note_poll(link);
        own.spent = link->polled_at - start;
        own.pause = link->longest_pause;
        comm_swap(comm, &own, link->peer, &other, link->peer, sizeof own, PROBE_TAG);
        turns.trips += TRIPS_IN_A_ROW[LARGE];
        turns.pause = fmin(turns.pause, own.pause + other.pause);
    }
    return turns;
}

bool pair_link_was_right(PairLink *link) {
    const void *inbox = link->connection->transport->inbox[QUESTION][direction_for(link, LARGE)];
    link->device->copy(link->device, LANE_BULK, link->on_host, inbox, link->bytes[LARGE]);
    drain(link);
    bool right = true;
    for (size_t i = 0; i < link->bytes[LARGE] / sizeof *link->on_host; i++)
        right &= link->on_host[i] == word_from(link->peer, i);
    return right;
}
