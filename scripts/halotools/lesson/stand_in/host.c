// Follows the program's own code: what it reads and writes, how long it runs, and where it crashes.
// It is compiled with -fsanitize=thread and -fsanitize-coverage=trace-pc, which call the hooks
// here.
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "checker.h"

// Neither limit depends on how busy the machine is. The second is for loops with no block to count.
enum { MOST_BLOCKS = 5000000, MOST_CPU_SECONDS = 2 };
enum { MOST_FILE_BYTES = 16 << 20 }; // or a loop that prints would fill the disk
enum { MOST_WATCHED = 4096, MOST_TOUCHES = 1024, RECENT = 8, MOST_CALLERS = 64 };

typedef struct {
    int64_t site, writes, begin, end;
} Range;

static Range watched[MOST_WATCHED], touches[MOST_TOUCHES];
static int watched_count, touch_count;
static const void *last_site, *callers[MOST_CALLERS];
static unsigned depth;

const void *caller(void) {
    return callers[depth % MOST_CALLERS];
}

void watch(const void *address, size_t bytes) {
    Range range = {.begin = ID(address), .end = ID(address) + (int64_t)bytes};
    for (int i = 0; i < watched_count; i++)
        if (watched[i].begin <= range.begin && range.end <= watched[i].end)
            return;
    require(watched_count < MOST_WATCHED, "uses more buffers than halolesson can follow");
    watched[watched_count++] = range;
}

void report_touches(void) {
    size_t bytes = sizeof *touches * touch_count;
    touch_count = 0;
    if (bytes)
        ASK_WITH(touches, bytes, "touch", 0);
}

static void note(Range touch) {
    for (int i = touch_count - 1; i >= 0 && i >= touch_count - RECENT; i--)
        if (touches[i].site == touch.site && touches[i].writes == touch.writes &&
            touches[i].begin <= touch.begin && touch.begin <= touches[i].end) {
            touches[i].end = touch.end > touches[i].end ? touch.end : touches[i].end;
            return;
        }
    if (touch_count == MOST_TOUCHES)
        report_touches();
    touches[touch_count++] = touch;
}

static void touch(const void *site, int writes, const void *address, size_t bytes) {
    Range range = {ID(site), writes, ID(address), ID(address) + (int64_t)bytes};
    last_site = site;
    for (int i = 0; i < watched_count; i++)
        if (watched[i].begin < range.end && range.begin < watched[i].end) {
            note(range);
            return;
        }
}

void *allocate(Memory memory, size_t bytes) {
    // Nothing is ever freed, so an address names one buffer. The spare bytes part it from the next.
    void *address = malloc(bytes + 64);
    require(address != NULL, "asks for more memory than there is");
    ASK("allocate", memory, ID(address), (int64_t)bytes);
    if (memory == DEVICE)
        watch(address, bytes);
    return memset(address, 0xff, bytes); // NaN, so that reading it too soon always shows
}

static void stop(int signal) {
    touch_count = 0;
    enter("", last_site);
    ASK(signal == SIGVTALRM ? "endless" : "crash", signal);
}

#define CALLER __builtin_return_address(0)

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the compiler's names
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

void __tsan_init(void) {
    static char spare[1 << 16]; // endless recursion leaves no stack for the handler
    stack_t stack = {.ss_sp = spare, .ss_size = sizeof spare};
    struct sigaction action = {.sa_handler = stop, .sa_flags = SA_ONSTACK};
    const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGVTALRM};
    require(sigaltstack(&stack, NULL) == 0, "sigaltstack failed");
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        require(sigaction(signals[i], &action, NULL) == 0, "sigaction failed");
    struct itimerval limit = {.it_value.tv_sec = MOST_CPU_SECONDS};
    require(setitimer(ITIMER_VIRTUAL, &limit, NULL) == 0, "setitimer failed");
    require(signal(SIGXFSZ, SIG_IGN) != SIG_ERR, "signal failed");
    struct rlimit file_size = {MOST_FILE_BYTES, MOST_FILE_BYTES};
    require(setrlimit(RLIMIT_FSIZE, &file_size) == 0, "setrlimit failed");
}

void __sanitizer_cov_trace_pc(void) {
    static int blocks;
    last_site = CALLER;
    if (++blocks > MOST_BLOCKS)
        stop(SIGVTALRM);
}

void __tsan_func_entry(void *site) {
    callers[++depth % MOST_CALLERS] = site;
}

void __tsan_func_exit(void) {
    depth--;
}

#define HOOK(name, writes, bytes)                                                                  \
    void __tsan_##name(void *address) {                                                            \
        touch(CALLER, writes, address, bytes);                                                     \
    }
#define HOOKS(bytes)                                                                               \
    HOOK(read##bytes, 0, bytes)                                                                    \
    HOOK(write##bytes, 1, bytes)                                                                   \
    HOOK(unaligned_read##bytes, 0, bytes)                                                          \
    HOOK(unaligned_write##bytes, 1, bytes)
HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)

void __tsan_read_range(void *address, size_t bytes) {
    touch(CALLER, 0, address, bytes);
}

void __tsan_write_range(void *address, size_t bytes) {
    touch(CALLER, 1, address, bytes);
}

// program.py sends the program's calls of the C library's functions to these.

void *__tsan_memmove(void *to, const void *from, size_t bytes) {
    touch(CALLER, 0, from, bytes);
    touch(CALLER, 1, to, bytes);
    return memmove(to, from, bytes);
}
void *__tsan_memcpy(void *to, const void *from, size_t bytes)
    __attribute__((alias("__tsan_memmove")));

void *__tsan_memset(void *to, int value, size_t bytes) {
    touch(CALLER, 1, to, bytes);
    return memset(to, value, bytes);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

void *stand_in_malloc(size_t bytes) {
    enter("malloc", CALLER);
    return allocate(PAGEABLE, bytes);
}

void *stand_in_calloc(size_t count, size_t size) {
    enter("calloc", CALLER);
    return memset(allocate(PAGEABLE, count * size), 0, count * size);
}

void *stand_in_realloc(void *old, size_t bytes) {
    enter("realloc", CALLER);
    void *address = allocate(PAGEABLE, bytes);
    size_t kept = malloc_usable_size(old);
    ASK("free", PAGEABLE, ID(old));
    return old ? memcpy(address, old, kept < bytes ? kept : bytes) : address;
}

void stand_in_free(void *address) {
    enter("free", CALLER);
    ASK("free", PAGEABLE, ID(address));
}

void stand_in_exit(int status) {
    enter("exit", CALLER);
    ASK("exit", 0);
    exit(status);
}

// Sleeping guarantees nothing, so it takes no time.
int stand_in_sleep(void) {
    return 0;
}

int stand_in_spawn(void) {
    enter("", CALLER);
    return (int)ASK("spawn", 0);
}
