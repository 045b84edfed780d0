// The device interface on the host's cores: copies and calls here, the rest in the files beside.
#include "cpu/runtime/lanes.h"

#include "cpu/runtime/stream.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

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
