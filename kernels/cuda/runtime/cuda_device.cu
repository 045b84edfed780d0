// The device interface on a GPU: a lane is a stream, and an event is an event.
#include "cuda/runtime/cuda_device.h"

#include <sched.h>

#if __has_include(<nvtx3/nvToolsExtCudaRt.h>)
#include <nvtx3/nvToolsExtCudaRt.h>
#else
static void nvtxRangePushA(const char *) {
}
static void nvtxRangePop() {
}
static void nvtxNameCudaStreamA(cudaStream_t, const char *) {
}
#endif

namespace {

cudaEvent_t event_of(Event *event) {
    return reinterpret_cast<cudaEvent_t>(event);
}

void set_bytes(Device *device, void *memory, int value, size_t bytes) {
    CUDA_CHECK(cudaMemsetAsync(memory, value, bytes, stream_of(device, LANE_BULK)));
    CUDA_CHECK(cudaStreamSynchronize(stream_of(device, LANE_BULK)));
}

void *allocate_memory(Device *device, Memory memory, size_t bytes) {
    void *pointer = nullptr;
    const bool on_device = memory == MEMORY_DEVICE;
    const cudaError_t code =
        on_device ? cudaMalloc(&pointer, bytes) : cudaMallocHost(&pointer, bytes);
    if (code == cudaErrorMemoryAllocation) {
        (void)cudaGetLastError(); // the caller reports it
        return nullptr;
    }
    cuda_check(code, on_device ? "cudaMalloc" : "cudaMallocHost");
    if (on_device)
        set_bytes(device, pointer, 0, bytes);
    else
        memset(pointer, 0, bytes);
    return pointer;
}

void release_memory(Device *, Memory memory, void *pointer) {
    if (pointer && memory == MEMORY_DEVICE)
        CUDA_CHECK(cudaFree(pointer));
    else if (pointer)
        CUDA_CHECK(cudaFreeHost(pointer));
}

bool can_access(Device *, const void *pointer) {
    cudaPointerAttributes about;
    CUDA_CHECK(cudaPointerGetAttributes(&about, pointer));
    return about.type == cudaMemoryTypeDevice ? about.device == cuda_gpu_current()
                                              : about.type != cudaMemoryTypeUnregistered;
}

void call(Device *device, Lane lane, BoxFunction *function, void *context, Box box) {
    function(context, &box, stream_of(device, lane));
}

void copy(Device *device, Lane lane, void *to, const void *from, size_t bytes) {
    CUDA_CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_of(device, lane)));
}

void copy_by_kernel(Device *device, Lane lane, void *to, const void *from, size_t bytes) {
    launch_copy(stream_of(device, lane), to, from, bytes);
}

Event *event_create(Device *, bool timed) {
    cudaEvent_t event = nullptr;
    CUDA_CHECK(cudaEventCreateWithFlags(&event, timed ? cudaEventDefault : cudaEventDisableTiming));
    return reinterpret_cast<Event *>(event);
}

void event_free(Device *, Event *event) {
    CUDA_CHECK(cudaEventDestroy(event_of(event)));
}

void record(Device *device, Lane lane, Event *event) {
    CUDA_CHECK(cudaEventRecord(event_of(event), stream_of(device, lane)));
}

void wait_for(Device *device, Lane lane, Event *event) {
    CUDA_CHECK(cudaStreamWaitEvent(stream_of(device, lane), event_of(event)));
}

bool reached(Device *, Event *event) {
    const cudaError_t code = cudaEventQuery(event_of(event));
    if (code == cudaErrorNotReady)
        return false;
    cuda_check(code, "cudaEventQuery");
    return true;
}

double seconds_between(Device *, Event *begin, Event *end) {
    float milliseconds = 0;
    CUDA_CHECK(cudaEventElapsedTime(&milliseconds, event_of(begin), event_of(end)));
    return 1e-3 * milliseconds;
}

bool progress(Device *device) {
    if (device->nccl_comm)
        device->nccl->poll(device);
    if (device->options.shares_cores && sched_yield())
        fatal("sched_yield failed");
    return false;
}

void annotate(const char *name) {
    if (name)
        nvtxRangePushA(name);
    else
        nvtxRangePop();
}

void graph_begin(Device *device) {
    CUDA_CHECK(
        cudaStreamBeginCapture(stream_of(device, LANE_BULK), cudaStreamCaptureModeThreadLocal));
}

Graph *graph_end(Device *device) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t runnable = nullptr;
    CUDA_CHECK(cudaStreamEndCapture(stream_of(device, LANE_BULK), &graph));
    // Without this flag every node would run at the priority of the stream that launches the graph.
    CUDA_CHECK(
        cudaGraphInstantiateWithFlags(&runnable, graph, cudaGraphInstantiateFlagUseNodePriority));
    CUDA_CHECK(cudaGraphDestroy(graph));
    CUDA_CHECK(cudaGraphUpload(runnable, stream_of(device, LANE_BULK)));
    return reinterpret_cast<Graph *>(runnable);
}

void graph_launch(Device *device, Lane lane, Graph *graph) {
    CUDA_CHECK(cudaGraphLaunch(reinterpret_cast<cudaGraphExec_t>(graph), stream_of(device, lane)));
}

void graph_free(Device *, Graph *graph) {
    CUDA_CHECK(cudaGraphExecDestroy(reinterpret_cast<cudaGraphExec_t>(graph)));
}

const GraphOps graph_ops = {graph_begin, graph_end, graph_launch, graph_free};

void free_device(Device *device) {
    if (device->nccl)
        device->nccl->leave(device, false);
    release_memory(device, MEMORY_PINNED, const_cast<int *>(cuda_device(device)->abandoned));
    release_memory(device, MEMORY_DEVICE, cuda_device(device)->gate);
    for (cudaStream_t stream : cuda_device(device)->stream)
        if (stream != cuda_device(device)->green.stream)
            CUDA_CHECK(cudaStreamDestroy(stream));
    green_stream_free(&cuda_device(device)->green);
    delete cuda_device(device);
}

// Priority decides whose waiting blocks get the next free SM. It preempts nothing.
void create_streams(CudaDevice *device) {
    static const char *const names[] = {"bulk", "boundary", "copy out", "copy in"};
    int low = 0, high = 0;
    CUDA_CHECK(cudaDeviceGetStreamPriorityRange(&low, &high));
    const Priority asked = device->options.priority;
    const int priority[] = {asked == PRIORITY_INVERTED ? high : low,
                            asked == PRIORITY_HIGH ? high : low, high, high};
    for (int lane = 0; lane < LANE_CALLER; lane++) {
        CUDA_CHECK(cudaStreamCreateWithPriority(&device->stream[lane], cudaStreamNonBlocking,
                                                priority[lane]));
        nvtxNameCudaStreamA(device->stream[lane], names[lane]);
    }
}

bool reserve_sms(Device *base, int count, Error *error) {
    CudaDevice *device = cuda_device(base);
    cudaStream_t &bulk = device->stream[LANE_BULK];
    int priority = 0;
    CUDA_CHECK(cudaStreamGetPriority(bulk, &priority));
    if (!green_stream_create(&device->green, count, priority, error))
        return false;
    CUDA_CHECK(cudaStreamDestroy(bulk));
    bulk = device->green.stream;
    nvtxNameCudaStreamA(bulk, "bulk");
    device->reserved_sms = device->green.reserved;
    return true;
}

} // namespace

Device *cuda_device_create(const DeviceOptions *options) {
    CudaDevice *device = new CudaDevice();
    device->allocate = allocate_memory;
    device->release = release_memory;
    device->set_bytes = set_bytes;
    device->can_access = can_access;
    device->move = cuda_move;
    device->call = call;
    device->copy = copy;
    device->copy_kernel = copy_by_kernel;
    device->event_create = event_create;
    device->event_free = event_free;
    device->record = record;
    device->wait = wait_for;
    device->reached = reached;
    device->seconds_between = seconds_between;
    device->progress = progress;
    device->contention = cuda_contention;
    device->reserve_sms = reserve_sms;
    device->annotate = annotate;
    device->free = free_device;
    device->peer = &cuda_peer_ops;
    device->nccl = cuda_nccl_ops();
    device->nvshmem = cuda_nvshmem_ops();
    device->graph = &graph_ops;

    device->options = *options;
    cuda_move_load();
    create_streams(device);
    cuda_peer_create(device);
    return device;
}
