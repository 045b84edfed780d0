// The functions of the C library that halolesson must see. program.py sends the program's calls of
// NAME to stand_in_NAME.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>

#include "checker.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

void *stand_in_memmove(void *to, const void *from, size_t bytes) {
    touch(CALLER, 0, from, bytes);
    touch(CALLER, 1, to, bytes);
    return memmove(to, from, bytes);
}

void *stand_in_memcpy(void *to, const void *from, size_t bytes) {
    touch(CALLER, 0, from, bytes);
    touch(CALLER, 1, to, bytes);
    return memcpy(to, from, bytes);
}

void *stand_in_memset(void *to, int value, size_t bytes) {
    touch(CALLER, 1, to, bytes);
    return memset(to, value, bytes);
}

int stand_in_memcmp(const void *one, const void *other, size_t bytes) {
    touch(CALLER, 0, one, bytes);
    touch(CALLER, 0, other, bytes);
    return memcmp(one, other, bytes);
}

void stand_in_qsort(void *items, size_t count, size_t size,
                    int (*compare)(const void *, const void *)) {
    touch(CALLER, 1, items, count * size);
    qsort(items, count, size, compare);
}

size_t stand_in_fwrite(const void *items, size_t size, size_t count, FILE *file) {
    touch(CALLER, 0, items, count * size);
    probe(items, count * size);
    return count * size > MOST_MOVED ? count : fwrite(items, size, count, file);
}

void *stand_in_malloc(size_t bytes) {
    enter("malloc", CALLER);
    return allocate(PAGEABLE, bytes);
}

void *stand_in_calloc(size_t count, size_t size) {
    enter("calloc", CALLER);
    return memset(allocate(PAGEABLE, count * size), 0, moved(count * size));
}

void *stand_in_aligned_alloc(size_t alignment, size_t bytes) {
    enter("aligned_alloc", CALLER);
    (void)alignment;
    return allocate(PAGEABLE, bytes);
}

int stand_in_posix_memalign(void **address, size_t alignment, size_t bytes) {
    enter("posix_memalign", CALLER);
    (void)alignment;
    *address = allocate(PAGEABLE, bytes);
    return 0;
}

void *stand_in_realloc(void *old, size_t bytes) {
    enter("realloc", CALLER);
    void *address = allocate(PAGEABLE, bytes);
    size_t kept = (size_t)ASK("size_of", ID(old));
    if (kept)
        memcpy(address, old, moved(kept < bytes ? kept : bytes));
    release(PAGEABLE, old);
    return address;
}

void stand_in_free(void *address) {
    enter("free", CALLER);
    release(PAGEABLE, address);
}

void stand_in_exit(int status) {
    enter("exit", CALLER);
    ASK("exit", 0);
    exit(status);
}

// Sleeping guarantees nothing, so it takes time only on the simulated clock.
static int pause_for(const void *site, int64_t microseconds) {
    enter("sleep", site);
    return (int)ASK("sleep", microseconds);
}

int stand_in_sleep(unsigned seconds) {
    return pause_for(CALLER, seconds * 1000000L);
}

int stand_in_usleep(unsigned microseconds) {
    return pause_for(CALLER, microseconds);
}

int stand_in_nanosleep(const struct timespec *length) {
    return pause_for(CALLER, length->tv_sec * 1000000L + length->tv_nsec / 1000);
}

time_t stand_in_time(time_t *copy) {
    time_t now = milliseconds() / 1000;
    if (copy)
        *copy = now;
    return now;
}

clock_t stand_in_clock(void) {
    return milliseconds() * (CLOCKS_PER_SEC / 1000);
}

int stand_in_clock_gettime(int which, struct timespec *now) {
    (void)which;
    long count = milliseconds();
    *now = (struct timespec){count / 1000, count % 1000 * 1000000};
    return 0;
}

int stand_in_gettimeofday(struct timeval *now) {
    long count = milliseconds();
    *now = (struct timeval){count / 1000, count % 1000 * 1000};
    return 0;
}
