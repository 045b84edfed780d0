#include "app/stop.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <string.h>

// Rare enough to cost nothing, often enough for the quarter second that mpirun leaves on SIGTERM.
static const double SECONDS_BETWEEN_VOTES = 0.05;

typedef enum { GO_ON, BY_TIME_LIMIT, BY_SIGUSR1, BY_SIGTERM } Reason;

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

Stop stop_create(Engine *engine, double time_limit, double reserve) {
    return (Stop){.engine = engine,
                  .time_limit = time_limit,
                  .reserve = reserve,
                  .calls_left = 1,
                  .calls_between = 1,
                  .voted_at = clock_now()};
}

// Polls, so that the device keeps working and `peer_timeout` can catch a stalled rank.
static void take_largest(Engine *engine, double *values, int count) {
    MPI_Request request;
    MPI_CHECK(MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_MAX,
                             engine_info(engine)->comm.mpi, &request));
    for (double since = NAN;; engine_idle(engine, &since)) {
        int done = 0;
        MPI_CHECK(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
        if (done)
            return;
    }
}

// Returns the slowest rank's `seconds`.
static double vote(Stop *stop, double seconds) {
    // The reserve is a guess, so it never takes more than half of the time. Before a stop can take
    // effect, the next vote must be taken and the queued batches must finish.
    const double queued = BATCHES_AHEAD * seconds / (double)stop->calls_between;
    const double needed =
        fmin(stop->reserve, stop->time_limit / 2) + fmax(seconds, SECONDS_BETWEEN_VOTES) + queued;
    const bool late = stop->time_limit > 0 && clock_now() - started_at + needed >= stop->time_limit;
    double ballot[] = {signalled ? signalled : late ? BY_TIME_LIMIT : GO_ON, seconds};
    take_largest(stop->engine, ballot, 2);

    static const char *const reasons[] = {NULL, "time_limit", "SIGUSR1", "SIGTERM"};
    stop->reason = reasons[(int)ballot[0]];
    stop->voted_at = clock_now();
    return ballot[1];
}

bool stop_requested(Stop *stop) {
    if (--stop->calls_left > 0)
        return false;
    // Lengthen the gap slowly: the first batches seem fast, because they are only queued.
    const double seconds = vote(stop, clock_now() - stop->voted_at);
    const double growth = fmin(SECONDS_BETWEEN_VOTES / seconds, 8);
    stop->calls_between = larger(1, (int64_t)((double)stop->calls_between * growth));
    stop->calls_left = stop->calls_between;
    return stop->reason != NULL;
}

void stop_resume(Stop *stop) {
    if (!stop->reason)
        vote(stop, 0);
    stop->calls_left = stop->calls_between;
}
