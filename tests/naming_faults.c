// Preloaded into haloapp. Counts the calls that change a name in the job's folder, and kills the
// process before call NAMING_DIE_AT. With NAMING_PAUSE_MS, each rename first waits that long.
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static long setting(const char *name) {
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : 0;
}

static void count_call(const char *path) {
    static long calls;
    if (path[0] != '/' && ++calls == setting("NAMING_DIE_AT"))
        (void)raise(SIGKILL);
}

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int rename(const char *from, const char *to) {
    count_call(to);
    (void)usleep((useconds_t)setting("NAMING_PAUSE_MS") * 1000);
    return REAL(rename)(from, to);
}

int link(const char *from, const char *to) {
    count_call(to);
    return REAL(link)(from, to);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
