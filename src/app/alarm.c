#include "app/alarm.h"

#include "util/error.h"
#include "util/prose.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

// An alarm runs on while the job is suspended. In parts, only one part is lost to that.
enum { PARTS = 4 };

static Prose message;
static volatile sig_atomic_t part_seconds, rings;

static void ring(int number) {
    (void)number;
    if (++rings < PARTS) {
        alarm((unsigned)part_seconds);
        return;
    }
    const ssize_t written = write(STDERR_FILENO, message.text, message.length);
    (void)written; // there is nowhere left to report to
    _exit(STATUS_FAILURE);
}

void alarm_set(double seconds, const char *line) {
    const double longest = 1e9;
    rings = 0;
    part_seconds = (int)ceil(fmin(seconds, longest) / PARTS);
    message = (Prose){0};
    prose_add(&message, "haloapp: %s\n", line);
    const struct sigaction action = {.sa_handler = ring, .sa_flags = SA_RESTART};
    if (sigaction(SIGALRM, &action, NULL))
        fatal("sigaction failed: %s", strerror(errno));
    alarm((unsigned)part_seconds);
}

void alarm_clear(void) {
    alarm(0);
}
