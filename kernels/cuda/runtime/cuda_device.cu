// The CUDA backend: a lane is a stream, and an event is an event.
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

cudaStream_t stream_of(Backend *backend, Lane lane) {
    return cuda_backend(backend)->stream[lane];
}

cudaEvent_t event_of(Event *event) {
    return reinterpret_cast<cudaEvent_t>(event);
}

void set_bytes(Backend *backend, void *memory, int value, size_t bytes) {
    CUDA_CHECK(cudaMemsetAsync(memory, value, bytes, stream_of(backend, LANE_BULK)));
    CUDA_CHECK(cudaStreamSynchronize(stream_of(backend, LANE_BULK)));
}

void *allocate_memory(Backend *backend, Memory memory, size_t bytes) {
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
        set_bytes(backend, pointer, 0, bytes);
    else
        memset(pointer, 0, bytes);
    return pointer;
}

void release_memory(Backend *, Memory memory, void *pointer) {
    if (memory == MEMORY_DEVICE)
        CUDA_CHECK(cudaFree(pointer));
    else
        CUDA_CHECK(cudaFreeHost(pointer));
}

void sweep(Backend *backend, Lane lane, const Sweep *boxes, const void *from, void *to) {
    launch_sweep(&cuda_backend(backend)->kernels, stream_of(backend, lane), boxes, from, to);
}

void move(Backend *backend, Lane lane, const Piece *pieces, int count,
          void *const buffers[BUFFERS]) {
    launch_move(&cuda_backend(backend)->kernels, stream_of(backend, lane), pieces, count, buffers);
}

void copy(Backend *backend, Lane lane, void *to, const void *from, size_t bytes) {
    CUDA_CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_of(backend, lane)));
}

void copy_by_kernel(Backend *backend, Lane lane, void *to, const void *from, size_t bytes) {
    launch_copy(stream_of(backend, lane), to, from, bytes);
}

Event *event_create(Backend *, bool timed) {
    cudaEvent_t event = nullptr;
    CUDA_CHECK(cudaEventCreateWithFlags(&event, timed ? cudaEventDefault : cudaEventDisableTiming));
    return reinterpret_cast<Event *>(event);
}

void event_free(Backend *, Event *event) {
    CUDA_CHECK(cudaEventDestroy(event_of(event)));
}

void record(Backend *backend, Lane lane, Event *event) {
    CUDA_CHECK(cudaEventRecord(event_of(event), stream_of(backend, lane)));
}

void wait_for(Backend *backend, Lane lane, Event *event) {
    CUDA_CHECK(cudaStreamWaitEvent(stream_of(backend, lane), event_of(event)));
}

bool reached(Backend *, Event *event) {
    const cudaError_t code = cudaEventQuery(event_of(event));
    if (code == cudaErrorNotReady)
        return false;
    cuda_check(code, "cudaEventQuery");
    return true;
}

double seconds_between(Backend *, Event *begin, Event *end) {
    float milliseconds = 0;
    CUDA_CHECK(cudaEventElapsedTime(&milliseconds, event_of(begin), event_of(end)));
    return 1e-3 * milliseconds;
}

void progress(Backend *backend) {
    if (cuda_backend(backend)->options.shares_cores && sched_yield())
        fatal("sched_yield failed");
}

void fill(Backend *backend, const Layout *layout, void *field, const Formula *formula) {
    kernels_fill(&cuda_backend(backend)->kernels, stream_of(backend, LANE_BULK), layout, field,
                 formula);
}

Survey survey(Backend *backend, const Layout *layout, const void *field, const Formula *formula) {
    return kernels_survey(&cuda_backend(backend)->kernels, stream_of(backend, LANE_BULK), layout,
                          field, formula);
}

void poison(Backend *backend, void *memory, size_t bytes) {
    set_bytes(backend, memory, 0xFF, bytes);
}

bool fuses(Backend *backend, int steps, int64_t thickness[AXES]) {
    return kernels_fuse(&cuda_backend(backend)->kernels, steps, thickness);
}

void range_push(Backend *, const char *name) {
    nvtxRangePushA(name);
}

void range_pop(Backend *) {
    nvtxRangePop();
}

void graph_begin(Backend *backend) {
    CUDA_CHECK(
        cudaStreamBeginCapture(stream_of(backend, LANE_BULK), cudaStreamCaptureModeThreadLocal));
}

Graph *graph_end(Backend *backend) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t runnable = nullptr;
    CUDA_CHECK(cudaStreamEndCapture(stream_of(backend, LANE_BULK), &graph));
    // Without this flag every node would run at the priority of the stream that launches the graph.
    CUDA_CHECK(
        cudaGraphInstantiateWithFlags(&runnable, graph, cudaGraphInstantiateFlagUseNodePriority));
    CUDA_CHECK(cudaGraphDestroy(graph));
    CUDA_CHECK(cudaGraphUpload(runnable, stream_of(backend, LANE_BULK)));
    return reinterpret_cast<Graph *>(runnable);
}

void graph_launch(Backend *backend, Graph *graph) {
    CUDA_CHECK(
        cudaGraphLaunch(reinterpret_cast<cudaGraphExec_t>(graph), stream_of(backend, LANE_BULK)));
}

void graph_free(Backend *, Graph *graph) {
    CUDA_CHECK(cudaGraphExecDestroy(reinterpret_cast<cudaGraphExec_t>(graph)));
}

const GraphOps graph_ops = {graph_begin, graph_end, graph_launch, graph_free};

void free_backend(Backend *backend) {
    cuda_peer_free(cuda_backend(backend));
    for (cudaStream_t stream : cuda_backend(backend)->stream)
        CUDA_CHECK(cudaStreamDestroy(stream));
    delete cuda_backend(backend);
}

// Priority decides whose waiting blocks get the next free SM. It preempts nothing.
void create_streams(CudaBackend *backend) {
    static const char *const names[LANES] = {"bulk", "boundary", "copy out", "copy in"};
    int low = 0, high = 0;
    CUDA_CHECK(cudaDeviceGetStreamPriorityRange(&low, &high));
    const Priority asked = backend->options.priority;
    const int priority[LANES] = {asked == PRIORITY_INVERTED ? high : low,
                                 asked == PRIORITY_HIGH ? high : low, high, high};
    for (int lane = 0; lane < LANES; lane++) {
        CUDA_CHECK(cudaStreamCreateWithPriority(&backend->stream[lane], cudaStreamNonBlocking,
                                                priority[lane]));
        nvtxNameCudaStreamA(backend->stream[lane], names[lane]);
    }
}

} // namespace

Backend *cuda_backend_create(const BackendOptions *options) {
    CudaBackend *backend = new CudaBackend();
    backend->allocate = allocate_memory;
    backend->release = release_memory;
    backend->sweep = sweep;
    backend->move = move;
    backend->copy = copy;
    backend->copy_kernel = copy_by_kernel;
    backend->event_create = event_create;
    backend->event_free = event_free;
    backend->record = record;
    backend->wait = wait_for;
    backend->reached = reached;
    backend->seconds_between = seconds_between;
    backend->progress = progress;
    backend->fill = fill;
    backend->survey = survey;
    backend->poison = poison;
    backend->fuses = fuses;
    backend->range_push = range_push;
    backend->range_pop = range_pop;
    backend->free = free_backend;
    backend->peer = &cuda_peer_ops;
    backend->nccl = cuda_nccl_ops();
    backend->graph = &graph_ops;

    backend->options = *options;
    backend->kernels = kernels_load(options);
    create_streams(backend);
    cuda_peer_create(backend);
    return backend;
}
