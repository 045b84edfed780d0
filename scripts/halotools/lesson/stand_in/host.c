// Follows the program's own code: what it reads, writes and compares, and how long it runs.
// The options that program.py compiles it with make it call the hooks here.
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "checker.h"

// Neither limit depends on how busy the machine is. The first is for loops with no block to count.
enum { MOST_CPU_SECONDS = 4 };
static int64_t blocks_left = INT64_MAX; // until set_limits, which is not the first constructor

enum { MOST_FILE_BYTES = 16 << 20 }; // or a loop that prints would fill the disk
enum { MOST_WATCHED = 16384, MOST_TOUCHES = 1024, RECENT = 8, MOST_CALLERS = 64 };

typedef struct {
    int64_t site, writes, begin, end;
} Range;

static Range watched[MOST_WATCHED], touches[MOST_TOUCHES];
static int watched_count, touch_count;
static const void *last_site, *callers[MOST_CALLERS];
static unsigned depth;
long tick;
uint64_t decisions;

const void *caller(void) {
    return callers[depth % MOST_CALLERS];
}

void watch(const void *address, size_t bytes) {
    probe(address, bytes);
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

void touch(const void *site, int writes, const void *address, size_t bytes) {
    Range range = {ID(site), writes, ID(address), ID(address) + (int64_t)bytes};
    last_site = site;
    for (int i = 0; i < watched_count; i++)
        if (watched[i].begin < range.end && range.begin < watched[i].end) {
            note(range);
            return;
        }
}

static void decide(const void *site, uint64_t one, uint64_t other) {
    const uint64_t odd = 0x9e3779b97f4a7c15;
    uint64_t mixed = ((ID(site) * odd + one) * odd + other) * odd;
    decisions += (mixed ^ mixed >> 32) * odd;
}

long milliseconds(void) {
    static long readings;
    decide(NULL, ++readings, 0); // a loop that reads the clock may have a time limit
    return readings * tick;
}

static void stop(int signal) {
    (void)signal;
    touch_count = 0;
    enter("", last_site);
    ASK("endless", 0);
}

__attribute__((constructor)) static void set_limits(void) {
    blocks_left = ASK("most_blocks", 0);
    tick = ASK("tick", 0);
    struct sigaction action = {.sa_handler = stop}; // which never returns
    require(sigaction(SIGVTALRM, &action, NULL) == 0, "sigaction failed");
    struct itimerval limit = {.it_value.tv_sec = MOST_CPU_SECONDS};
    require(setitimer(ITIMER_VIRTUAL, &limit, NULL) == 0, "setitimer failed");
    require(signal(SIGXFSZ, SIG_IGN) != SIG_ERR, "signal failed");
    struct rlimit file_size = {MOST_FILE_BYTES, MOST_FILE_BYTES};
    require(setrlimit(RLIMIT_FSIZE, &file_size) == 0, "setrlimit failed");
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the compiler's names
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

void __sanitizer_cov_trace_pc(void) {
    last_site = CALLER;
    if (--blocks_left < 0)
        stop(SIGVTALRM);
}

// With program.py's options, the compiler fills each local variable with these bytes at first.
#ifdef __clang__
#define UNSET 0xaaaaaaaaaaaaaaaa
#else
#define UNSET 0xfefefefefefefefe
#endif

static void require_set(const void *site, uint64_t bits) {
    if (bits == UNSET || bits == (uint32_t)UNSET) {
        enter("", site);
        ASK("unset", 0);
    }
}

#define COMPARISON(name, Type)                                                                     \
    void __sanitizer_cov_trace_##name(Type one, Type other) {                                      \
        union {                                                                                    \
            Type value;                                                                            \
            uint64_t bits;                                                                         \
        } a = {.bits = 0}, b = a;                                                                  \
        a.value = one;                                                                             \
        b.value = other;                                                                           \
        require_set(CALLER, a.bits);                                                               \
        require_set(CALLER, b.bits);                                                               \
        decide(CALLER, a.bits, b.bits);                                                            \
    }
#define COMPARISONS(bytes, Type) COMPARISON(cmp##bytes, Type) COMPARISON(const_cmp##bytes, Type)
COMPARISONS(1, uint8_t)
COMPARISONS(2, uint16_t)
COMPARISONS(4, uint32_t)
COMPARISONS(8, uint64_t)
COMPARISON(cmpf, float)
COMPARISON(cmpd, double)

void __sanitizer_cov_trace_switch(uint64_t value, void *cases) {
    decide(CALLER, value, ID(cases));
}

void __cyg_profile_func_enter(void *function, void *site) {
    (void)function;
    callers[++depth % MOST_CALLERS] = site;
}

void __cyg_profile_func_exit(void *function, void *site) {
    (void)function, (void)site;
    depth--;
}

void __tsan_init(void) {
}
void __tsan_func_entry(void) {
}
void __tsan_func_exit(void) {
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
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
