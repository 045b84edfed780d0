// A GPU for each rank, without CUDA. The CPU's kernels do the arithmetic, IPC maps shared memory,
// NCCL matches messages by order alone, and graph capture enforces CUDA's rules on forks, joins and
// events. With build/tests/fake_nvml.so in LD_PRELOAD it also has sensors.
#include "emulator.h"

#include "util/clock.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { NAP_MICROSECONDS = 2000, RESHUFFLE_ODDS = 8, SMS = 16 };

// A place in a lane: reached once the lane has done that many Ops.
typedef struct {
    int lane;
    size_t position;
    double time;
} Mark;

typedef struct {
    OpList ops;
    size_t queued, done;
    bool signalled; // the handshake at the front has set its flags
} Queue;

typedef struct {
    Device *device, cpu;
    Event *cpu_idle;
    Queue queue[ALL_LANES];
    int order[ALL_LANES]; // the first lane that can run, does
    uint64_t random;
    pthread_t thread;
    atomic_bool host_called, abandoned, ending;
} Emulator;

static Emulator gpu;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static bool try_handshake(Queue *queue, const Handshake *flags) {
    for (int i = 0; !queue->signalled && i < flags->signal_count; i++)
        __atomic_store_n(flags->signal[i], 1, __ATOMIC_RELEASE);
    queue->signalled = true;
    for (int i = 0; i < flags->wait_count && !gpu.abandoned; i++)
        if (!__atomic_load_n(flags->wait[i], __ATOMIC_ACQUIRE))
            return false;
    for (int i = 0; i < flags->wait_count; i++)
        __atomic_store_n(flags->wait[i], 0, __ATOMIC_RELAXED);
    queue->signalled = false;
    return true;
}

static void compute(Op op) {
    op.lane = LANE_BULK;
    op_call(&gpu.cpu, &op);
    // The CPU's kernels leave out the ghosts that CUDA's store on the way.
    Piece faces[MOST_FACE_PIECES];
    const int count = op.kind == OP_SWEEP ? sweep_face_pieces(&op.sweep, faces) : 0;
    if (count)
        gpu.cpu.move(gpu.device, LANE_BULK, faces, count, op.buffers);
    gpu.cpu.record(gpu.device, LANE_BULK, gpu.cpu_idle);
    while (!gpu.cpu.reached(gpu.device, gpu.cpu_idle))
        gpu.cpu.progress(gpu.device);
}

// A queued wait keeps its event's lane in `count`, and its position in `bytes`.
static bool try_op(Queue *queue, Op *op) {
    switch (op->kind) {
    case OP_WAIT:
        return gpu.queue[op->count].done >= op->bytes;
    case OP_RECORD:
        ((Mark *)op->event)->time = clock_now();
        return true;
    case OP_HANDSHAKE:
        return try_handshake(queue, op->flags);
    case OP_NCCL:
        return gpu.abandoned || emulator_nccl_advance((NcclCall *)op->calls, op->count);
    default:
        compute(*op);
        return true;
    }
}

static int draw(int choices) {
    gpu.random = splitmix64(gpu.random);
    return (int)(gpu.random % (uint64_t)choices);
}

// An order lasts for a while, so that a lane can fall far behind the others.
static void scramble(void) {
    if (!faults()->scramble || draw(RESHUFFLE_ODDS))
        return;
    for (int i = ALL_LANES - 1; i > 0; i--) {
        const int other = draw(i + 1), lane = gpu.order[other];
        gpu.order[other] = gpu.order[i];
        gpu.order[i] = lane;
    }
}

static bool run_one_op(void) {
    bool ran = false;
    pthread_mutex_lock(&mutex);
    scramble();
    for (int i = 0; i < ALL_LANES && !ran; i++) {
        Queue *queue = &gpu.queue[gpu.order[i]];
        ran = queue->ops.first && try_op(queue, queue->ops.first);
        if (ran) {
            op_list_drop_first(&queue->ops);
            queue->done++;
        }
    }
    pthread_mutex_unlock(&mutex);
    return ran;
}

static bool progress(Device *device) {
    (void)device;
    gpu.host_called = true;
    if (!run_one_op())
        sched_yield();
    return false; // as on a real GPU, the host has run nothing
}

// A GPU goes on while its host is blocked in MPI.
static void *run_unattended(void *unused) {
    while (!gpu.ending) {
        gpu.host_called = false;
        usleep(NAP_MICROSECONDS);
        while (!gpu.host_called && run_one_op())
            continue;
    }
    return unused;
}

void emulator_queue(const Op *op) {
    pthread_mutex_lock(&mutex);
    Queue *queue = &gpu.queue[op->lane];
    Op *queued = op_list_append(&queue->ops, op);
    Mark *mark = (Mark *)op->event;
    queue->queued++;
    if (op->kind == OP_RECORD) {
        *mark = (Mark){.lane = op->lane, .position = queue->queued};
    } else if (op->kind == OP_WAIT) {
        queued->count = mark->lane;
        queued->bytes = mark->position;
    }
    pthread_mutex_unlock(&mutex);
}

static bool reached(Device *device, Event *event) {
    (void)device;
    const Mark *mark = (const Mark *)event;
    pthread_mutex_lock(&mutex);
    const bool done = gpu.queue[mark->lane].done >= mark->position;
    pthread_mutex_unlock(&mutex);
    return done;
}

static bool idle(void) {
    for (int lane = 0; lane < ALL_LANES; lane++)
        if (!reached(NULL, (Event *)&(Mark){.lane = lane, .position = gpu.queue[lane].queued}))
            return false;
    return true;
}

static void synchronise(void) {
    while (!idle())
        progress(NULL);
}

static Event *event_create(Device *device, bool timed) {
    (void)device, (void)timed;
    return allocate(1, sizeof(Mark));
}

static void event_free(Device *device, Event *event) {
    (void)device;
    synchronise();
    free(event);
}

static double seconds_between(Device *device, Event *begin, Event *end) {
    if (!((Mark *)begin)->position || !((Mark *)end)->position || !reached(device, begin) ||
        !reached(device, end))
        fatal("emulated GPU: the time of an event that has not been reached");
    return ((Mark *)end)->time - ((Mark *)begin)->time;
}

static void *allocate_memory(Device *device, Memory memory, size_t bytes) {
    (void)device, (void)memory;
    return shared_allocate(bytes);
}

static void close_memory(Device *device, void *memory) {
    (void)device;
    synchronise();
    shared_release(memory);
}

static void release(Device *device, Memory memory, void *pointer) {
    (void)memory;
    close_memory(device, pointer);
}

static PeerAccess reaches(Device *device, const char *uuid) {
    (void)device, (void)uuid;
    return PEER_ATOMICS;
}

static void abandon(Device *device) {
    (void)device;
    gpu.abandoned = true;
}

// Like a real GPU, it reserves in pairs.
static bool reserve_sms(Device *device, int count, Error *error) {
    device->reserved_sms = (int)round_up(count, 2);
    return device->reserved_sms < SMS ||
           error_set(error, STATUS_BAD_INPUT, "the emulated GPU has %d multiprocessors", SMS);
}

// A stream is its lane's number.
static void call(Device *device, Lane lane, BoxFunction *function, void *context, Box box) {
    (void)device;
    function(context, &box, (void *)(intptr_t)lane);
}

static void emulator_free(Device *device) {
    synchronise();
    if (device->nccl_comm)
        device->nccl->leave(device, false);
    gpu.ending = true;
    if (pthread_join(gpu.thread, NULL))
        fatal("pthread_join failed");
    gpu.cpu.event_free(device, gpu.cpu_idle);
    gpu.cpu.free(device);
}

Device *emulator_create(Device *cpu, const DeviceOptions *options) {
    static const PeerOps peer = {reaches, shared_export, shared_open, close_memory, NULL, abandon};
    gpu = (Emulator){.device = cpu,
                     .cpu = *cpu,
                     .cpu_idle = cpu->event_create(cpu, false),
                     .random = (uint64_t)faults()->scramble * 1000 + (uint64_t)world_rank()};
    for (int i = 0; i < ALL_LANES; i++)
        gpu.order[i] = options->priority == PRIORITY_HIGH ? ALL_LANES - 1 - i : i;
    cpu->allocate = allocate_memory;
    cpu->release = release;
    cpu->event_create = event_create;
    cpu->event_free = event_free;
    cpu->reached = reached;
    cpu->seconds_between = seconds_between;
    cpu->call = call;
    cpu->progress = progress;
    cpu->reserve_sms = reserve_sms;
    cpu->free = emulator_free;
    cpu->peer = &peer;
    cpu->nccl = &emulator_nccl_ops;
    cpu->nvshmem = &emulator_nvshmem_ops;
    if (pthread_create(&gpu.thread, NULL, run_unattended, NULL))
        fatal("pthread_create failed");
    return cpu;
}
