// Arrays in host memory, placed for the threads that will work on them.
#include "cpu/runtime/lanes.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { ALIGNMENT = 256, HUGE_PAGE = 2 << 20 };
enum { STAGGERS = 8, STAGGER_BYTES = 73 * ALIGNMENT };

typedef struct {
    Team team;
    char *memory;
    int value;
    int64_t bytes;
} Setting;

static void set_share(void *context, int thread) {
    const Setting *setting = context;
    const Range share = team_share(setting->team, thread, setting->bytes);
    memset(setting->memory + share.begin, setting->value, (size_t)(share.end - share.begin));
}

void cpu_set_bytes(Device *device, void *memory, int value, size_t bytes) {
    Setting setting = {team_for(lanes_team(device), (int64_t)bytes), memory, value, (int64_t)bytes};
    team_run(setting.team, set_share, &setting);
}

// Two arrays at the same offset in their huge pages would compete for the same cache sets and
// memory banks at every cell, so each starts a little further in than the one before.
static size_t next_stagger(void) {
    static atomic_size_t arrays;
    return arrays++ % STAGGERS * STAGGER_BYTES;
}

// The block's own address is kept just before the array.
void *cpu_allocate(Device *device, Memory memory, size_t bytes) {
    (void)memory;
    const bool huge = bytes >= HUGE_PAGE;
    const size_t offset = ALIGNMENT + (huge ? next_stagger() : 0);
    void *block = NULL;
    if (bytes > PTRDIFF_MAX - offset ||
        posix_memalign(&block, huge ? HUGE_PAGE : ALIGNMENT, offset + bytes))
        return NULL;
#ifdef MADV_HUGEPAGE
    if (huge) // only advice: if the system refuses, ordinary pages work too
        (void)madvise(block, offset + bytes, MADV_HUGEPAGE);
#endif
    void **array = (void **)((char *)block + offset);
    array[-1] = block;
    cpu_set_bytes(device, array, 0, bytes);
    return array;
}

void cpu_release(Device *device, Memory memory, void *pointer) {
    (void)device, (void)memory;
    if (pointer)
        free(((void **)pointer)[-1]);
}
