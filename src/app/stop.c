#include "app/stop.h"

#include "util/clock.h"
#include "util/prose.h"
#include "util/wait.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Rare enough to cost nothing, often enough for the quarter second that mpirun leaves on SIGTERM.
static const double SECONDS_BETWEEN_VOTES = 0.05, SECONDS_BETWEEN_POLLS = 2e-4;
static const double PHASE_SHARE = 0.25;

// A queued batch cannot be taken back. Batches longer than this gain nothing from a queue.
static const double LONG_BATCH_SECONDS = 0.025;

// The greatest one wins a vote.
typedef enum { GO_ON, END_OF_PHASE, BY_TIME_LIMIT, BY_SIGUSR1, BY_SIGTERM } Reason;

static volatile sig_atomic_t signalled = GO_ON;
static double started_at;

static void note_signal(int number) {
    signalled = number == SIGTERM ? BY_SIGTERM : BY_SIGUSR1;
}

static void handle_signals(void (*handler)(int)) {
    const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    if (sigaction(SIGUSR1, &action, NULL) || sigaction(SIGTERM, &action, NULL))
        fatal("sigaction failed: %s", strerror(errno));
}

void stop_listen(void) {
    started_at = clock_now();
    handle_signals(note_signal);
}

void stop_ignore(void) {
    handle_signals(SIG_DFL);
}

// A vote takes the largest of each member over the ranks.
typedef struct {
    int64_t reason;
    int64_t reached; // the last step that the rank has begun
    int64_t moving;  // it may yet begin steps that no rank has begun
} Ballot;

struct Stop {
    Permit permit;
    Watcher watcher;
    Comm comm;
    double time_limit, reserve;
    Reason reason;

    const char *phase; // NULL in the timed loop
    double phase_ends_at, asked_at, longest_work;
    Prose shortened;

    // While steps are taken.
    int64_t goal, reached, batches;
    int64_t limit; // once a reason is known: the furthest that any rank had come
    bool settled;
    Ballot ballot;
    MPI_Request request; // MPI_REQUEST_NULL between votes
    double began_at, batch_seconds, cast_at, polled_at, vote_seconds;
};

// The reserve is a guess, so it never takes more than half of the time.
static double usable_reserve(const Stop *stop) {
    return fmin(stop->reserve, stop->time_limit / 2);
}

static double last_step_ends_at(const Stop *stop) {
    return stop->time_limit > 0 ? started_at + stop->time_limit - usable_reserve(stop) : INFINITY;
}

// This rank's reason not to commit itself to `seconds` more of work.
static Reason own_reason(const Stop *stop, double seconds) {
    const double end = clock_now() + seconds;
    if (signalled)
        return (Reason)signalled;
    if (stop->phase)
        return end >= stop->phase_ends_at ? END_OF_PHASE : GO_ON;
    return end >= last_step_ends_at(stop) ? BY_TIME_LIMIT : GO_ON;
}

static void adopt(Stop *stop, Reason reason) {
    if (stop->reason)
        return;
    stop->reason = reason;
    if (reason == END_OF_PHASE)
        prose_add(&stop->shortened, "%s%s", stop->shortened.length ? ", " : "", stop->phase);
}

static void vote_now(Stop *stop, double seconds) {
    if (!stop->reason)
        adopt(stop, (Reason)comm_max_count(&stop->comm, own_reason(stop, seconds)));
}

static void end_work(Stop *stop) {
    const double now = clock_now();
    stop->longest_work = fmax(stop->longest_work, now - stop->asked_at);
    stop->asked_at = now;
}

// The work that is asked for is taken to be as long as the longest so far.
static bool allows(Permit *permit) {
    Stop *stop = (Stop *)permit;
    end_work(stop);
    vote_now(stop, stop->longest_work);
    stop->asked_at = clock_now();
    return !stop->reason;
}

static void enter(Stop *stop, const char *phase) {
    if (stop->reason == END_OF_PHASE)
        stop->reason = GO_ON;
    stop->phase = phase;
}

Permit *stop_begin_phase(Stop *stop, const char *name) {
    enter(stop, name);
    end_work(stop);
    stop->phase_ends_at = stop->asked_at + PHASE_SHARE * (last_step_ends_at(stop) - stop->asked_at);
    return &stop->permit;
}

void stop_resume(Stop *stop, double reserve) {
    stop->reserve = reserve;
    enter(stop, NULL);
    vote_now(stop, stop->batch_seconds);
}

static void cast_ballot(Stop *stop, double now, bool moving) {
    // A stop takes the next vote and one more to settle, and the queued batches must finish.
    const double batch = stop->batch_seconds ? stop->batch_seconds : now - stop->began_at;
    const double lead = SECONDS_BETWEEN_VOTES + 2 * stop->vote_seconds + batch +
                        BATCHES_AHEAD * fmin(batch, LONG_BATCH_SECONDS);
    // The last steps are under way, so the end of a phase can no longer shorten it.
    const Reason reason = own_reason(stop, moving ? lead : -INFINITY);
    stop->ballot = (Ballot){reason, stop->reached, moving};
    MPI_CHECK(MPI_Iallreduce(MPI_IN_PLACE, &stop->ballot, sizeof(Ballot) / sizeof(int64_t),
                             MPI_INT64_T, MPI_MAX, stop->comm.mpi, &stop->request));
    stop->cast_at = now;
}

// Ranks learn of a stop at different steps. From then on none goes further than some rank has
// already gone, so the next vote finds the step at which all can stop.
static void poll_vote(Watcher *watcher, double now, double waited) {
    (void)waited;
    Stop *stop = (Stop *)((char *)watcher - offsetof(Stop, watcher));
    const bool moving = !stop->reason && stop->reached < stop->goal;
    if (stop->settled || (moving && now < stop->polled_at + SECONDS_BETWEEN_POLLS))
        return;
    stop->polled_at = now;
    if (stop->request == MPI_REQUEST_NULL &&
        (!moving || now >= stop->cast_at + SECONDS_BETWEEN_VOTES))
        cast_ballot(stop, now, moving);
    if (stop->request == MPI_REQUEST_NULL || !mpi_test(&stop->request))
        return;
    stop->vote_seconds = now - stop->cast_at;
    stop->limit = stop->ballot.reached;
    stop->settled = !stop->ballot.moving;
    adopt(stop, (Reason)stop->ballot.reason);
}

void stop_begin_steps(Stop *stop, int64_t goal) {
    stop->goal = goal;
    stop->reached = stop->limit = stop->batches = 0;
    stop->settled = false;
    stop->began_at = stop->cast_at = clock_now();
    wait_add_watcher(&stop->watcher);
}

static void time_batches(Stop *stop) {
    if (stop->batches)
        stop->batch_seconds = (clock_now() - stop->began_at) / (double)stop->batches;
}

bool stop_may_reach(Stop *stop, Engine *engine, int64_t step) {
    const bool may_be_long = !stop->batch_seconds || stop->batch_seconds > LONG_BATCH_SECONDS;
    if (stop->time_limit > 0 && stop->batches && may_be_long)
        engine_drain(engine);
    time_batches(stop);
    double since = NAN;
    do
        wait_turn(&since);
    while (stop->reason && step > stop->limit && !stop->settled);
    if (stop->reason && step > stop->limit)
        return false;
    stop->reached = step;
    stop->batches++;
    return true;
}

void stop_end_steps(Stop *stop) {
    stop->goal = stop->reached; // a solver may finish early
    time_batches(stop);
    for (double since = NAN; !stop->settled;)
        wait_turn(&since);
    wait_remove_watcher(&stop->watcher);
    stop->asked_at = clock_now(); // these steps do not count towards `longest_work`
}

Stop *stop_create(const Comm *comm, double time_limit, double reserve) {
    Stop *stop = allocate(1, sizeof *stop);
    *stop = (Stop){.permit = {allows},
                   .watcher = {poll_vote, NULL},
                   .comm = comm_duplicate(comm->mpi),
                   .time_limit = time_limit,
                   .reserve = reserve,
                   .request = MPI_REQUEST_NULL,
                   .asked_at = clock_now()};
    return stop;
}

void stop_free(Stop *stop) {
    if (!stop)
        return;
    comm_free(&stop->comm);
    free(stop);
}

const char *stop_reason(const Stop *stop) {
    return (const char *[]){NULL, NULL, "time_limit", "SIGUSR1", "SIGTERM"}[stop->reason];
}

void stop_explain_no_step(const Stop *stop) {
    if (stop->comm.rank == 0 && stop->reason == BY_TIME_LIMIT)
        fprintf(stderr,
                "haloapp: no step was made: of time_limit = %g s, setting up took %.1f s and "
                "%.1f s are kept for the output; raise it\n",
                stop->time_limit, clock_now() - started_at, usable_reserve(stop));
}

const char *stop_shortened(const Stop *stop) {
    return stop->shortened.text;
}
