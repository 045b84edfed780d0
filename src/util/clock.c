#include "util/clock.h"

#include "util/error.h"

#include <errno.h>
#include <string.h>
#include <time.h>

double clock_now(void) {
    struct timespec now;
    if (clock_gettime(CLOCK_MONOTONIC, &now))
        fatal("clock_gettime failed: %s", strerror(errno));
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
