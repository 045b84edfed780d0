// The device interface on the host's cores: memory, copies and calls. lanes.c has the queues.
#include "cpu/runtime/lanes.h"

#include "cpu/runtime/stream.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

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

// Places the pages for the threads that will work on them.
static void cpu_set_bytes(Device *device, void *memory, int value, size_t bytes) {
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
static void *cpu_allocate(Device *device, Memory memory, size_t bytes) {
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

static void cpu_release(Device *device, Memory memory, void *pointer) {
    (void)device, (void)memory;
    if (pointer)
        free(((void **)pointer)[-1]);
}

// No power of two, or the runs of a streaming copy would collide in the cache.
enum { COPY_BYTES = 509 * 1024 };

typedef void *CopyFunction(void *to, const void *from, size_t bytes);

typedef struct {
    Task task;
    CopyFunction *function;
    char *to;
    const char *from;
} Copy;

static int64_t run_copy(const Task *task, Range units, bool continues, void *scratch) {
    (void)continues, (void)scratch;
    const Copy *copy = (const Copy *)task;
    const int64_t first = units.begin * COPY_BYTES;
    copy->function(copy->to + first, copy->from + first,
                   (size_t)smaller(COPY_BYTES, task->bytes - first));
    return 1;
}

static void queue_copy(Device *device, Lane lane, CopyFunction *function, void *to,
                       const void *from, size_t bytes) {
    const Copy copy = {
        {.units = divide_up((int64_t)bytes, COPY_BYTES), .bytes = (int64_t)bytes, .run = run_copy},
        function,
        to,
        from};
    lanes_add(device, lane, &copy.task, sizeof copy);
    lanes_launch(device);
}

static void copy(Device *device, Lane lane, void *to, const void *from, size_t bytes) {
    queue_copy(device, lane, memcpy, to, from, bytes);
}

#define DEFINE_STREAMING_COPY(simd, id, extra)                                                     \
    TARGET_##simd static void *stream_##simd(void *to, const void *from, size_t bytes) {           \
        stream_bytes(store_line_##simd, to, from, bytes);                                          \
        return to;                                                                                 \
    }
#define STREAMING_COPY(simd, id, extra) [id] = stream_##simd,
FOR_EACH_SIMD(DEFINE_STREAMING_COPY, )

static void copy_kernel(Device *device, Lane lane, void *to, const void *from, size_t bytes) {
    static CopyFunction *const functions[SIMD_KINDS] = {FOR_EACH_SIMD(STREAMING_COPY, )};
    queue_copy(device, lane, functions[simd_chosen()], to, from, bytes);
}

static void move(Device *device, Lane lane, const Piece *pieces, int count, void *const buffers[]) {
    cpu_move_with(device, lane, pieces, count, buffers, NULL, 0);
}

typedef struct {
    Task task;
    BoxFunction *function;
    void *context;
    Box box;
} BoxCall;

static int64_t run_call(const Task *task, Range units, bool continues, void *scratch) {
    (void)units, (void)continues, (void)scratch;
    const BoxCall call = *(const BoxCall *)task;
    call.function(call.context, &call.box, NULL);
    return 1;
}

static void call(Device *device, Lane lane, BoxFunction *function, void *context, Box box) {
    const BoxCall queued = {{.units = 1, .run = run_call}, function, context, box};
    lanes_add(device, lane, &queued.task, sizeof queued);
    lanes_launch(device);
}

// The system reads a byte for us, and says EFAULT where we would crash, as on a GPU's memory.
static bool can_access(Device *device, const void *pointer) {
    (void)device;
    char byte = 0;
    const struct iovec to = {&byte, 1}, from = {(void *)pointer, 1};
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1 || errno != EFAULT;
}

static void annotate(const char *name) {
    (void)name; // no profiler listens on the CPU
}

Device *cpu_device_create(const DeviceOptions *options) {
    Device *device = lanes_create(options);
    device->allocate = cpu_allocate;
    device->release = cpu_release;
    device->set_bytes = cpu_set_bytes;
    device->can_access = can_access;
    device->move = move;
    device->copy = copy;
    device->copy_kernel = copy_kernel;
    device->call = call;
    device->annotate = annotate;
    return device;
}
