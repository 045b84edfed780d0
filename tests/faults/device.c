#include "device.h"

#include "app/job.h"
#include "cpu/runtime/cpu_device.h"
#include "emulator.h"
#include "record.h"

#define QUEUE(...) graphs_capture(&(Op){.site = __builtin_return_address(0), __VA_ARGS__})

Device device;

void device_submit(const Op *op) {
    record_op(op);
    if (device.emulated)
        emulator_queue(op);
    else
        op_call(&device.inner, device.backend, op);
}

static void sweep(Backend *backend, Lane lane, const Sweep *boxes, const void *from, void *to) {
    (void)backend;
    QUEUE(.kind = OP_SWEEP, .lane = lane, .sweep = *boxes, .from = from, .to = to);
}

static void move(Backend *backend, Lane lane, const Piece *pieces, int count,
                 void *const buffers[BUFFERS]) {
    (void)backend;
    QUEUE(.kind = OP_MOVE, .lane = lane, .pieces = pieces, .count = count, .buffers = buffers);
}

static void copy(Backend *backend, Lane lane, void *to, const void *from, size_t bytes) {
    (void)backend;
    QUEUE(.kind = OP_COPY, .lane = lane, .to = to, .from = from, .bytes = bytes);
}

static void copy_kernel(Backend *backend, Lane lane, void *to, const void *from, size_t bytes) {
    (void)backend;
    QUEUE(.kind = OP_COPY_KERNEL, .lane = lane, .to = to, .from = from, .bytes = bytes);
}

static void record(Backend *backend, Lane lane, Event *event) {
    (void)backend;
    QUEUE(.kind = OP_RECORD, .lane = lane, .event = event);
}

static void wait_event(Backend *backend, Lane lane, Event *event) {
    (void)backend;
    QUEUE(.kind = OP_WAIT, .lane = lane, .event = event);
}

static void handshake(Backend *backend, Lane lane, const Handshake *flags) {
    (void)backend;
    QUEUE(.kind = OP_HANDSHAKE, .lane = lane, .flags = flags);
}

static void exchange(Backend *backend, Lane lane, const NcclCall *calls, int count) {
    (void)backend;
    QUEUE(.kind = OP_NCCL, .lane = lane, .calls = calls, .count = count);
}

static bool reached(Backend *backend, Event *event) {
    graphs_check_event(event, "the host asks for");
    const bool is_reached = device.inner.reached(backend, event);
    if (is_reached)
        record_note("reached", event, 0);
    return is_reached;
}

static void event_free(Backend *backend, Event *event) {
    graphs_forget_event(event);
    record_note("event_free", event, 0);
    device.inner.event_free(backend, event);
}

static void *allocate_memory(Backend *backend, Memory memory, size_t bytes) {
    void *pointer = device.inner.allocate(backend, memory, bytes);
    record_note(memory == MEMORY_DEVICE ? "allocate_device" : "allocate_pinned", pointer, bytes);
    return pointer;
}

// Of one variable.
static size_t field_bytes(const Layout *layout) {
    return (size_t)layout->store[STORE_MAIN].view.variable_stride *
           precision_bytes(device.options.precision);
}

static void poison(Backend *backend, void *memory, size_t bytes) {
    inject_new_field();
    record_note("host_writes", memory, bytes);
    device.inner.poison(backend, memory, bytes);
}

static void fill(Backend *backend, const Layout *layout, void *field, const Formula *formula) {
    record_note("host_writes", field, field_bytes(layout));
    device.inner.fill(backend, layout, field, formula);
}

static Survey survey(Backend *backend, const Layout *layout, const void *field,
                     const Formula *formula) {
    record_note("host_reads", field, field_bytes(layout));
    return device.inner.survey(backend, layout, field, formula);
}

static bool fuses(Backend *backend, int steps, int64_t thickness[AXES]) {
    return !faults()->step_by_step && device.inner.fuses(backend, steps, thickness);
}

static bool peer_reaches(Backend *backend, const char *uuid) {
    return !faults_here()->no_peer_access && device.inner.peer->reaches(backend, uuid);
}

static bool peer_share(Backend *backend, void *allocation, PeerHandle *handle, Error *error) {
    const bool shared = device.inner.peer->share(backend, allocation, handle, error);
    if (shared)
        record_handle("share", allocation, handle);
    return shared;
}

static void *peer_open(Backend *backend, const PeerHandle *handle, Error *error) {
    if (faults_here()->refuse_open) {
        error_set(error, STATUS_FAILURE, "cudaIpcOpenMemHandle failed: planted refusal");
        return NULL;
    }
    void *opened = device.inner.peer->open(backend, handle, error);
    record_handle("open", opened, handle);
    return opened;
}

static void backend_free(Backend *backend) {
    inject_finish();
    *backend = device.inner;
    backend->free(backend);
    device.backend = NULL;
}

static void intercept_extensions(Backend *backend) {
    static PeerOps peer;
    static NcclOps nccl;
    if (backend->peer) {
        peer = *backend->peer;
        peer.reaches = peer_reaches;
        peer.share = peer_share;
        peer.open = peer_open;
        peer.handshake = handshake;
        backend->peer = &peer;
    }
    if (backend->nccl) {
        nccl = *backend->nccl;
        nccl.exchange = exchange;
        backend->nccl = &nccl;
    }
    if (backend->graph || device.emulated)
        backend->graph = &graphs_ops;
}

static Backend *intercept(Backend *backend, const BackendOptions *options, bool emulated) {
    if (device.backend)
        fatal("haloapp-faulty follows one backend at a time");
    device = (Device){backend, *backend, *options, emulated};
    backend->allocate = allocate_memory;
    backend->sweep = sweep;
    backend->move = move;
    backend->copy = copy;
    backend->copy_kernel = copy_kernel;
    backend->event_free = event_free;
    backend->record = record;
    backend->wait = wait_event;
    backend->reached = reached;
    backend->poison = poison;
    backend->fill = fill;
    backend->survey = survey;
    backend->fuses = fuses;
    backend->free = backend_free;
    intercept_extensions(backend);
    inject_start();
    return backend;
}

WRAPPED(cpu_backend_create);
WRAPPED(cuda_backend_create);

Backend *WRAP(cpu_backend_create)(const BackendOptions *options) {
    Backend *backend = REAL(cpu_backend_create)(options);
    if (faults()->scramble)
        cpu_backend_scramble(backend, (uint64_t)faults()->scramble * 1000 + (uint64_t)job_rank());
    return intercept(backend, options, false);
}

Backend *WRAP(cuda_backend_create)(const BackendOptions *options) {
    if (!faults()->emulate_gpu)
        return intercept(REAL(cuda_backend_create)(options), options, false);
    BackendOptions one_thread = *options;
    one_thread.threads = 1;
    return intercept(emulator_create(REAL(cpu_backend_create)(&one_thread), options), options,
                     true);
}
