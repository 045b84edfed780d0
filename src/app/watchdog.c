#include "app/watchdog.h"

#include "app/job.h"
#include "util/clock.h"
#include "util/prose.h"
#include "util/wait.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Both are shorter with a short `peer_timeout`.
static const double TICK_SECONDS = 0.1, WORRY_SECONDS = 1;

// What a file gets beyond `peer_timeout`. A slow disk must not cost a result.
static const double FILE_SECONDS = 5, SLOWEST_DISK_BYTES_PER_S = 2e6;

// What a library gets beyond it to start or end, which takes long on a large job.
static const double LIBRARY_SECONDS = 180;

// Partners are 1, 2, 4, ... ranks away on both sides, so news gets around any few silent ranks.
enum { MOST_PARTNERS = 64, RANKS_NAMED = 4 };

// What is known of one rank. Both only ever grow.
typedef struct {
    uint32_t beats, progress;
} Pulse;

// A message is every rank's pulse, and one more whose `beats` says that the sender wants answers.
typedef struct {
    int rank;
    Pulse *sending, *receiving;
    MPI_Request send, receive;
} Partner;

static struct {
    Watcher watcher;
    Comm comm;
    Engine *engine;
    double timeout, tick, worry;
    bool paused, spoken_for;
    char (*hosts)[HOST_BYTES];

    int partner_count;
    Partner partner[MOST_PARTNERS];
    Pulse *known;
    double *heard_at; // when each rank's beats last grew
    double ticked_at, asked_at, progress_at, cut_off_seconds;
} dog;

static int message_bytes(void) {
    return (dog.comm.ranks + 1) * (int)sizeof(Pulse);
}

static void merge(const Pulse *news, double now) {
    for (int rank = 0; rank < dog.comm.ranks; rank++) {
        if (news[rank].beats <= dog.known[rank].beats)
            continue;
        if (news[rank].progress > dog.known[rank].progress)
            dog.progress_at = now;
        dog.known[rank] = news[rank];
        dog.heard_at[rank] = now;
    }
    if (news[dog.comm.ranks].beats)
        dog.asked_at = now;
}

static void post_receive(Partner *partner) {
    MPI_CHECK(MPI_Irecv(partner->receiving, message_bytes(), MPI_BYTE, partner->rank, 0,
                        dog.comm.mpi, &partner->receive));
}

static void listen_to_partners(double now) {
    for (Partner *partner = dog.partner; partner < dog.partner + dog.partner_count; partner++)
        while (mpi_test(&partner->receive)) {
            merge(partner->receiving, now);
            post_receive(partner);
        }
}

// The send is synchronous, so that messages do not pile up for a silent partner.
static void speak_to(Partner *partner) {
    if (!mpi_test(&partner->send))
        return;
    memcpy(partner->sending, dog.known, (size_t)message_bytes());
    MPI_CHECK(MPI_Issend(partner->sending, message_bytes(), MPI_BYTE, partner->rank, 0,
                         dog.comm.mpi, &partner->send));
}

static bool is_silent(int rank, double now, double for_seconds) {
    return now - dog.heard_at[rank] > for_seconds;
}

static int count_silent(double now, double for_seconds) {
    int count = 0;
    for (int rank = 0; rank < dog.comm.ranks; rank++)
        count += is_silent(rank, now, for_seconds);
    return count;
}

static void list_ranks(Prose *prose, bool silent, double now) {
    int count = 0;
    for (int rank = 0; rank < dog.comm.ranks; rank++)
        if (is_silent(rank, now, dog.timeout / 2) == silent && ++count <= RANKS_NAMED)
            prose_add(prose, "%srank %d, on %s,", count > 1 ? " and " : "", rank, dog.hosts[rank]);
    if (count > RANKS_NAMED)
        prose_add(prose, " and %d more,", count - RANKS_NAMED);
}

static bool is_silence_elsewhere(double now) {
    for (int rank = 0; rank < dog.comm.ranks; rank++)
        if (is_silent(rank, now, dog.timeout / 2) && !strcmp(dog.hosts[rank], dog.comm.host))
            return false;
    return true;
}

static Prose describe_silence(double now) {
    const int silent = count_silent(now, dog.timeout / 2);
    Prose prose = {0};
    if (!silent) {
        prose_add(&prose, "every rank answers, but none has made progress");
    } else if (2 * silent > dog.comm.ranks) {
        list_ranks(&prose, false, now);
        prose_add(&prose, " lost contact with all %d other ranks, and heard nothing", silent);
    } else {
        prose_add(&prose, "no halo from ");
        list_ranks(&prose, true, now);
        prose_add(&prose, " which has stalled, died or lost its network,");
        if (2 * silent == dog.comm.ranks && is_silence_elsewhere(now))
            prose_add(&prose, " unless it is this half of the job that is cut off,");
    }
    prose_add(&prose, " within peer_timeout = %g s; raise that if a step can take so long",
              dog.timeout);
    return prose;
}

// The lowest rank that is not silent speaks for all. As it ends the job it falls silent too, which
// must not be held against it.
static void judge(double now) {
    for (int rank = 0; rank < dog.comm.rank; rank++)
        if (!is_silent(rank, now, dog.timeout / 2)) {
            dog.spoken_for = true;
            return;
        }
    if (!dog.spoken_for)
        fprintf(stderr, "haloapp: %s\n", describe_silence(now).text);
    if (dog.engine)
        engine_abandon(dog.engine);
    job_abort();
}

static void take_turn(Watcher *watcher, double now, double waited) {
    (void)watcher;
    if (now < dog.ticked_at + dog.tick)
        return;
    Pulse *own = &dog.known[dog.comm.rank];
    own->beats++;
    // A wait that began since the last tick is progress. A rank that was itself away for long
    // cannot tell what the others did meanwhile.
    if (waited < now - dog.ticked_at || now - dog.ticked_at > dog.timeout / 2 || dog.paused) {
        own->progress++;
        dog.progress_at = now;
    }
    dog.ticked_at = dog.heard_at[dog.comm.rank] = now;

    const bool worried = waited > dog.worry && !dog.paused;
    dog.known[dog.comm.ranks].beats = worried;
    listen_to_partners(now);
    for (int i = 0; (worried || now < dog.asked_at + dog.worry) && i < dog.partner_count; i++)
        speak_to(&dog.partner[i]);

    if (worried && waited > 2 * dog.worry && 2 * count_silent(now, dog.worry) >= dog.comm.ranks)
        dog.cut_off_seconds = fmax(dog.cut_off_seconds, waited);
    if (now - dog.progress_at > dog.timeout && dog.comm.ranks > 1)
        judge(now);
    else
        dog.spoken_for = false;
}

static void add_partner(int rank) {
    for (int i = 0; i < dog.partner_count; i++)
        if (dog.partner[i].rank == rank)
            return;
    Partner *partner = &dog.partner[dog.partner_count++];
    *partner = (Partner){.rank = rank,
                         .sending = allocate((size_t)message_bytes(), 1),
                         .receiving = allocate((size_t)message_bytes(), 1),
                         .send = MPI_REQUEST_NULL};
    post_receive(partner);
}

void watchdog_start(const Comm *comm, const Config *config) {
    const int ranks = comm->ranks;
    dog.comm = comm_duplicate(comm->mpi);
    dog.timeout = config_peer_timeout(config);
    dog.tick = fmin(TICK_SECONDS, dog.timeout / 20);
    dog.worry = fmin(WORRY_SECONDS, dog.timeout / 4);
    dog.hosts = comm_gather(comm, comm->host, HOST_BYTES);
    dog.known = allocate((size_t)message_bytes(), 1);
    dog.heard_at = allocate((size_t)ranks, sizeof *dog.heard_at);
    dog.ticked_at = dog.progress_at = clock_now();
    for (int distance = 1; distance < ranks; distance *= 2) {
        add_partner((comm->rank + distance) % ranks);
        add_partner((comm->rank + ranks - distance) % ranks);
    }
    dog.watcher.turn = take_turn;
    wait_add_watcher(&dog.watcher);
}

// MPI must not end with messages under way. A send ends only once it is being received, so none is
// left when every rank has seen its own end. Until then, all must go on listening.
void watchdog_stop(void) {
    watchdog_resume();
    comm_barrier(&dog.comm);
    wait_remove_watcher(&dog.watcher);
    watchdog_enter_library("MPI's shutdown");
    for (int i = 0; i < dog.partner_count; i++)
        while (!mpi_test(&dog.partner[i].send))
            listen_to_partners(0);
    MPI_Request all_sent = MPI_REQUEST_NULL;
    MPI_CHECK(MPI_Ibarrier(dog.comm.mpi, &all_sent));
    while (!mpi_test(&all_sent))
        listen_to_partners(0);
    for (Partner *partner = dog.partner; partner < dog.partner + dog.partner_count; partner++) {
        MPI_CHECK(MPI_Cancel(&partner->receive));
        mpi_wait(&partner->receive);
        free(partner->sending);
        free(partner->receiving);
    }
    free((void *)dog.hosts);
    free(dog.known);
    free(dog.heard_at);
    comm_free(&dog.comm);
}

void watchdog_guard(Engine *engine) {
    dog.engine = engine;
}

// An alarm stands in for the watchdog while the ranks are inside HDF5 or another library. They pass
// no heartbeats there, so a signal has to speak for them, and cannot tell which rank is at fault.
// It runs on while the job is suspended. In parts, only one part is lost to that.
enum { ALARM_PARTS = 4, LONGEST_ALARM_SECONDS = 1000000000 };

static Prose last_words;
static volatile sig_atomic_t part_seconds, rings;

static void ring(int number) {
    (void)number;
    if (++rings < ALARM_PARTS) {
        alarm((unsigned)part_seconds);
        return;
    }
    const ssize_t written = write(STDERR_FILENO, last_words.text, last_words.length);
    (void)written; // there is nowhere left to report to
    _exit(STATUS_FAILURE);
}

// The last rank keeps a later alarm, in case it is rank 0 that has stalled.
static void set_alarm(double extra_seconds, const char *what, const char *other_cause) {
    const int rank = dog.comm.rank, last = dog.comm.ranks - 1;
    if (last == 0 || (rank != 0 && rank != last))
        return;
    const double seconds = dog.timeout + extra_seconds + (rank ? FILE_SECONDS : 0);
    rings = 0;
    part_seconds = (int)ceil(fmin(seconds, LONGEST_ALARM_SECONDS) / ALARM_PARTS);
    last_words = (Prose){0};
    prose_add(&last_words,
              "haloapp: %s has outlasted peer_timeout and its own allowance, %.0f s in all. A rank "
              "has stalled or lost its network, or %s; ranks that are inside a library cannot tell "
              "which. Raise peer_timeout if it can take so long\n",
              what, seconds, other_cause);
    const struct sigaction action = {.sa_handler = ring, .sa_flags = SA_RESTART};
    if (sigaction(SIGALRM, &action, NULL))
        fatal("sigaction failed: %s", strerror(errno));
    alarm((unsigned)part_seconds);
}

void watchdog_enter_library(const char *what) {
    set_alarm(LIBRARY_SECONDS, what, "a driver hangs");
}

void watchdog_pause(int64_t file_bytes) {
    dog.paused = true;
    set_alarm(FILE_SECONDS + (double)file_bytes / SLOWEST_DISK_BYTES_PER_S,
              "reading or writing a file", "the disk hangs");
}

void watchdog_resume(void) {
    dog.paused = false;
    alarm(0);
}

double watchdog_cut_off_seconds(void) {
    return dog.cut_off_seconds;
}
