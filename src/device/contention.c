#include "device/contention.h"

#include "device/sysfs.h"
#include "util/error.h"

#include <errno.h>
#include <glob.h>
#include <string.h>
#include <sys/resource.h>

Contention contention_now(void) {
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage))
        fatal("getrusage failed: %s", strerror(errno));
    Contention sum = {.switches = (double)usage.ru_nivcsw};
    glob_t threads;
    const bool listed = glob("/proc/self/task/*", GLOB_NOSORT, NULL, &threads) == 0;
    // A thread may have ended since it was listed, and then adds nothing.
    for (size_t i = 0; listed && i < threads.gl_pathc; i++) {
        sum.running += 1e-9 * sysfs_number(threads.gl_pathv[i], "schedstat", "%lf", 0);
        sum.queued += 1e-9 * sysfs_number(threads.gl_pathv[i], "schedstat", "%*s %lf", 0);
    }
    globfree(&threads);
    return sum;
}

Contention contention_since(Contention start) {
    const Contention now = contention_now();
    return (Contention){now.running - start.running, now.queued - start.queued,
                        now.switches - start.switches};
}

double contention_share(Contention contention) {
    return contention.queued > 0 ? contention.queued / (contention.queued + contention.running) : 0;
}
