#include "device/contention.h"

#include "util/error.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

// A thread may have ended since it was listed, and then adds nothing.
static void add_thread(Contention *sum, const char *path) {
    char line[128], *rest = NULL;
    FILE *file = fopen(path, "r");
    if (!file)
        return;
    if (fgets(line, sizeof line, file)) {
        sum->running += 1e-9 * strtod(line, &rest);
        sum->queued += 1e-9 * strtod(rest, NULL);
    }
    fclose(file);
}

Contention contention_now(void) {
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage))
        fatal("getrusage failed: %s", strerror(errno));
    Contention sum = {.switches = (double)usage.ru_nivcsw};
    glob_t threads;
    if (glob("/proc/self/task/*/schedstat", GLOB_NOSORT, NULL, &threads) == 0)
        for (size_t i = 0; i < threads.gl_pathc; i++)
            add_thread(&sum, threads.gl_pathv[i]);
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
