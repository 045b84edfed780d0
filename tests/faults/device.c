#include "device.h"

#include "cpu/runtime/lanes.h"
#include "emulator.h"
#include "record.h"

#define QUEUE(...) queue(&(Op){.site = __builtin_return_address(0), __VA_ARGS__})

// If all of a pack lands, nothing is unpacked, and the next handshake is the last of the exchange.
static void queue(Op *op) {
    static bool all_landed, packing;
    op->ends_exchange = op_unpacks(op) || (all_landed && op->kind == OP_HANDSHAKE);
    if (op_packs(op) || op->ends_exchange)
        all_landed = op_packs(op) && op_landing_pieces(op) == op->count && (all_landed || !packing);
    if (op->kind != OP_RECORD)
        packing = op_packs(op);
    graphs_capture(op);
}

void device_submit(const Op *op) {
    record_op(op);
    if (tested.emulated)
        emulator_queue(op);
    else
        op_call(&tested.inner, op);
}

static void compute_faces(Kernels *kernels, Lane lane, const Piece *pieces, int count,
                          void *const buffers[]) {
    (void)kernels;
    QUEUE(.kind = OP_FACES, .lane = lane, .pieces = pieces, .count = count, .buffers = buffers);
}

// The faces that a sweep sends become a pack straight after it, which faults and records know.
static void sweep(Kernels *kernels, Lane lane, const Sweep *boxes, const void *from, void *to) {
    (void)kernels;
    Piece local[FACES] = {0}, sent[FACES] = {0}, pack[MOST_FACE_PIECES];
    for (int face = 0; boxes->faces && face < FACES; face++)
        (boxes->faces[face].to_buffer == BUFFER_ARRAY ? local : sent)[face] = boxes->faces[face];
    Sweep part = *boxes;
    part.faces = local;
    QUEUE(.kind = OP_SWEEP, .lane = lane, .sweep = part, .from = from, .to = to,
          .buffers = boxes->buffers);
    part.faces = sent;
    const int count = sweep_face_pieces(&part, pack);
    if (count)
        QUEUE(.kind = OP_MOVE, .lane = lane, .pieces = pack, .count = count,
              .buffers = boxes->buffers);
}

static void vectors(ProblemKernels *kernels, const VectorJob *job) {
    (void)kernels;
    QUEUE(.kind = OP_VECTORS, .lane = LANE_BULK, .job = job);
}

static void combine(ProblemKernels *kernels, Lane lane, const CombineJob *job) {
    (void)kernels;
    QUEUE(.kind = OP_COMBINE, .lane = lane, .combine = *job);
}

static void move(Device *device, Lane lane, const Piece *pieces, int count, void *const buffers[]) {
    (void)device;
    QUEUE(.kind = OP_MOVE, .lane = lane, .pieces = pieces, .count = count, .buffers = buffers);
}

static void copy(Device *device, Lane lane, void *to, const void *from, size_t bytes) {
    (void)device;
    QUEUE(.kind = OP_COPY, .lane = lane, .to = to, .from = from, .bytes = bytes);
}

static void copy_kernel(Device *device, Lane lane, void *to, const void *from, size_t bytes) {
    (void)device;
    QUEUE(.kind = OP_COPY_KERNEL, .lane = lane, .to = to, .from = from, .bytes = bytes);
}

static void record(Device *device, Lane lane, Event *event) {
    (void)device;
    QUEUE(.kind = OP_RECORD, .lane = lane, .event = event);
}

static void wait_event(Device *device, Lane lane, Event *event) {
    (void)device;
    QUEUE(.kind = OP_WAIT, .lane = lane, .event = event);
}

static void handshake(Device *device, Lane lane, const Handshake *flags) {
    (void)device;
    QUEUE(.kind = OP_HANDSHAKE, .lane = lane, .flags = flags);
}

static void exchange(Device *device, Lane lane, const NcclCall *calls, int count) {
    (void)device;
    QUEUE(.kind = OP_NCCL, .lane = lane, .calls = calls, .count = count);
}

static void put_signal(Device *device, Lane lane, const Put *put) {
    (void)device;
    QUEUE(.kind = OP_PUT, .lane = lane, .put = *put);
}

static void quiet(Device *device, Lane lane) {
    (void)device;
    QUEUE(.kind = OP_QUIET, .lane = lane);
}

static bool reached(Device *device, Event *event) {
    graphs_check_event(event, "the host asks for");
    const bool is_reached = tested.inner.reached(device, event);
    if (is_reached)
        record_note("reached", event, 0);
    return is_reached;
}

static void event_free(Device *device, Event *event) {
    graphs_forget_event(event);
    record_note("event_free", event, 0);
    tested.inner.event_free(device, event);
}

static void *allocate_memory(Device *device, Memory memory, size_t bytes) {
    void *pointer = tested.inner.allocate(device, memory, bytes);
    record_note(memory == MEMORY_DEVICE ? "allocate_device" : "allocate_pinned", pointer, bytes);
    return pointer;
}

// Of one variable.
static size_t field_bytes(const Layout *layout) {
    return layout_bytes(layout) / (size_t)layout->variables;
}

static void set_bytes(Device *device, void *memory, int value, size_t bytes) {
    inject_new_field();
    record_note("host_writes", memory, bytes);
    tested.inner.set_bytes(device, memory, value, bytes);
}

static FieldStats visit(ProblemKernels *kernels, const Layout *layout, void *field,
                        const Formula *formula, bool fills) {
    record_note(fills ? "host_writes" : "host_reads", field, field_bytes(layout));
    return tested.inner_kernels.visit(kernels, layout, field, formula, fills);
}

static bool tiles(Kernels *kernels, int steps, int64_t thickness[AXES]) {
    return !faults()->step_by_step && tested.inner_kernels.step.tiles(kernels, steps, thickness);
}

static void run_resident(Kernels *kernels, Lane lane, const Layout *layout,
                         const ResidentSteps *steps, const void *from, void *to) {
    if (!faults_here()->no_resident)
        tested.inner_kernels.step.run_resident(kernels, lane, layout, steps, from, to);
}

static PeerAccess peer_reaches(Device *device, const char *uuid) {
    const PeerAccess access = tested.inner.peer->reaches(device, uuid);
    return faults_here()->no_peer_access         ? PEER_UNREACHABLE
           : faults()->hidden_peers              ? PEER_HIDDEN
           : faults()->no_peer_atomics && access ? PEER_STORES
                                                 : access;
}

static bool peer_share(Device *device, void *allocation, PeerHandle *handle, Error *error) {
    const bool shared = tested.inner.peer->share(device, allocation, handle, error);
    if (shared)
        record_handle("share", allocation, handle);
    return shared;
}

// With `drop_writes`, a mapping leads to this much memory that nobody reads.
enum { DECOY_BYTES = 1 << 20 };

static void *peer_open(Device *device, const PeerHandle *handle, Error *error) {
    static int64_t calls;
    if (faults_here()->refuse_open && ++calls >= faults_here()->refuse_open) {
        error_set(error, STATUS_FAILURE, "cudaIpcOpenMemHandle failed: planted refusal");
        return NULL;
    }
    if (faults_here()->drop_writes)
        return tested.inner.allocate(device, MEMORY_DEVICE, DECOY_BYTES);
    void *opened = tested.inner.peer->open(device, handle, error);
    record_handle("open", opened, handle);
    return opened;
}

static void peer_close(Device *device, void *opened) {
    if (faults_here()->drop_writes)
        tested.inner.release(device, MEMORY_DEVICE, opened);
    else
        tested.inner.peer->close(device, opened);
}

static void device_free(Device *device) {
    inject_finish();
    tested.inner.free(device);
    tested.device = NULL;
}

static void intercept_extensions(Device *device) {
    static PeerOps peer;
    static NcclOps nccl;
    static NvshmemOps nvshmem;
    if (device->peer) {
        peer = *device->peer;
        peer.reaches = peer_reaches;
        peer.share = peer_share;
        peer.open = peer_open;
        peer.close = peer_close;
        peer.handshake = handshake;
        device->peer = &peer;
    }
    if (device->nccl) {
        nccl = *device->nccl;
        nccl.exchange = exchange;
        device->nccl = &nccl;
    }
    if (device->nvshmem && !tested.emulated) { // an emulated put is made of other Ops
        nvshmem = *device->nvshmem;
        nvshmem.put_signal = put_signal;
        nvshmem.quiet = quiet;
        device->nvshmem = &nvshmem;
    }
    if (device->graph || tested.emulated)
        device->graph = &graphs_ops;
}

static Device *intercept(Device *device, bool emulated) {
    if (tested.device)
        fatal("haloapp-faulty follows one device at a time");
    tested = (Tested){.device = device, .inner = *device, .emulated = emulated};
    device->allocate = allocate_memory;
    device->move = move;
    device->copy = copy;
    device->copy_kernel = copy_kernel;
    device->event_free = event_free;
    device->record = record;
    device->wait = wait_event;
    device->reached = reached;
    device->set_bytes = set_bytes;
    device->free = device_free;
    intercept_extensions(device);
    inject_start();
    return device;
}

WRAPPED(cpu_device_create);
WRAPPED(cuda_device_create);

Device *WRAP(cpu_device_create)(const DeviceOptions *options) {
    Device *device = REAL(cpu_device_create)(options);
    if (faults()->scramble)
        lanes_scramble(device, (uint64_t)faults()->scramble * 1000 + (uint64_t)world_rank());
    return intercept(device, false);
}

Device *WRAP(cuda_device_create)(const DeviceOptions *options) {
    if (!faults()->emulate_gpu)
        return intercept(REAL(cuda_device_create)(options), false);
    DeviceOptions one_thread = *options;
    one_thread.threads = 1;
    return intercept(emulator_create(REAL(cpu_device_create)(&one_thread), options), true);
}

static ProblemKernels *intercept_kernels(ProblemKernels *kernels) {
    tested.kernels = kernels;
    tested.inner_kernels = *kernels;
    kernels->step.sweep = sweep;
    kernels->step.tiles = tiles;
    kernels->step.compute_faces = compute_faces;
    kernels->step.run_resident = run_resident;
    if (tested.emulated)
        kernels->step.stores_faces = true; // as CUDA's kernels do
    kernels->visit = visit;
    kernels->vectors = vectors;
    kernels->combine = combine;
    return kernels;
}

WRAPPED(cpu_kernels_create);
WRAPPED(cuda_kernels_create);

ProblemKernels *WRAP(cpu_kernels_create)(Device *device, const Problem *problem) {
    Problem compiled = *problem;
    if (faults()->wrong_stencil)
        compiled.scheme.stencil = STENCIL_STAR7;
    ProblemKernels *kernels = REAL(cpu_kernels_create)(device, &compiled);
    kernels->problem = *problem;
    return intercept_kernels(kernels);
}

ProblemKernels *WRAP(cuda_kernels_create)(Device *device, const Problem *problem) {
    return intercept_kernels(
        (tested.emulated ? REAL(cpu_kernels_create) : REAL(cuda_kernels_create))(device, problem));
}
