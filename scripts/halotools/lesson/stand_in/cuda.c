// CUDA's runtime. gpu.py has what each call guarantees.
#include <string.h>

#include "checker.h"
#include "cuda_runtime.h"

const char *cudaGetErrorString(cudaError_t error) {
    return error == cudaSuccess ? "no error" : "device not ready";
}

const char *cudaGetErrorName(cudaError_t error) {
    return error == cudaSuccess ? "cudaSuccess" : "cudaErrorNotReady";
}

cudaError_t cudaGetLastError(void) {
    return cudaSuccess;
}

cudaError_t cudaPeekAtLastError(void) {
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
    ENTER();
    *count = (int)ASK("gpus", 0);
    return cudaSuccess;
}

cudaError_t cudaGetDevice(int *device) {
    ENTER();
    *device = (int)ASK("device", 0);
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    ENTER();
    ASK("check_device", device);
    *properties = (struct cudaDeviceProp){"halolesson's stand-in", (size_t)80 << 30, 9, 0, 132, 1};
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    ENTER();
    return ASK("set_device", device);
}

cudaError_t cudaDeviceSynchronize(void) {
    ENTER();
    return ASK("synchronize_device", 0);
}

cudaError_t cudaDeviceReset(void) {
    ENTER();
    return ASK("reset_device", 0);
}

// An H100's range. A smaller number is a higher priority.
enum { LEAST = 0, GREATEST = -5 };

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    ENTER();
    if (least)
        *least = LEAST;
    if (greatest)
        *greatest = GREATEST;
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **pointer, size_t bytes) {
    ENTER();
    *pointer = allocate(DEVICE, bytes);
    return cudaSuccess;
}

cudaError_t cudaMallocHost(void **pointer, size_t bytes) {
    ENTER();
    *pointer = allocate(PINNED, bytes);
    return cudaSuccess;
}

cudaError_t cudaHostAlloc(void **pointer, size_t bytes, unsigned flags) {
    ENTER();
    require(flags < 2 * cudaHostAllocWriteCombined, "has invalid flags");
    *pointer = allocate(PINNED, bytes);
    if (flags & cudaHostAllocWriteCombined)
        ASK("combine_writes", ID(*pointer));
    return cudaSuccess;
}

cudaError_t cudaHostRegister(void *pointer, size_t bytes, unsigned flags) {
    ENTER();
    require(flags < 2 * cudaHostRegisterMapped, "has invalid flags");
    ASK("pin", ID(pointer), (int64_t)bytes);
    probe(pointer, bytes);
    return cudaSuccess;
}

cudaError_t cudaHostUnregister(void *pointer) {
    ENTER();
    return ASK("unpin", ID(pointer));
}

cudaError_t cudaHostGetDevicePointer(void **device, void *host, unsigned flags) {
    ENTER();
    require(flags == 0, "has flags other than 0");
    require(ASK("memory_at", ID(host)) == PINNED, "is given memory that is not pinned");
    *device = host;
    return cudaSuccess;
}

cudaError_t cudaFree(void *pointer) {
    ENTER();
    release(DEVICE, pointer);
    return cudaSuccess;
}

cudaError_t cudaFreeHost(void *pointer) {
    ENTER();
    release(PINNED, pointer);
    return cudaSuccess;
}

static cudaError_t copy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                        cudaStream_t stream, int async) {
    require(kind <= cudaMemcpyDefault, "has an invalid kind");
    ASK("copy", ID(to), ID(from), (int64_t)bytes, kind, ID(stream), async);
    watch(to, bytes);
    watch(from, bytes);
    memmove(to, from, moved(bytes));
    return cudaSuccess;
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    ENTER();
    return copy(to, from, bytes, kind, 0, 0);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    ENTER();
    return copy(to, from, bytes, kind, stream, 1);
}

static cudaError_t set(void *to, int value, size_t bytes, cudaStream_t stream, int async) {
    ASK("set", ID(to), (int64_t)bytes, ID(stream), async);
    watch(to, bytes);
    memset(to, value, moved(bytes));
    return cudaSuccess;
}

cudaError_t cudaMemset(void *to, int value, size_t bytes) {
    ENTER();
    return set(to, value, bytes, 0, 0);
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream) {
    ENTER();
    return set(to, value, bytes, stream, 1);
}

static cudaError_t create_stream(cudaStream_t *stream, unsigned flags, int priority) {
    require(flags <= cudaStreamNonBlocking, "has invalid flags; they come before the priority");
    int capped = priority < GREATEST ? GREATEST : priority;
    *stream = (cudaStream_t)ASK("create_stream", flags, capped > LEAST ? LEAST : capped);
    return cudaSuccess;
}

cudaError_t cudaStreamCreate(cudaStream_t *stream) {
    ENTER();
    return create_stream(stream, cudaStreamDefault, LEAST);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    ENTER();
    return create_stream(stream, flags, LEAST);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) {
    ENTER();
    return create_stream(stream, flags, priority);
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority) {
    ENTER();
    *priority = (int)ASK("priority", ID(stream));
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    ENTER();
    return ASK("destroy_stream", ID(stream));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    ENTER();
    return ASK("synchronize_stream", ID(stream));
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    ENTER();
    return ASK("query_stream", ID(stream)) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    ENTER();
    require(flags == cudaEventWaitDefault, "has flags other than 0");
    return ASK("wait_event", ID(stream), ID(event));
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
    ENTER();
    *event = (cudaEvent_t)ASK("create_event", 1);
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    ENTER();
    require(flags < 2 * cudaEventDisableTiming, "has invalid flags");
    *event = (cudaEvent_t)ASK("create_event", !(flags & cudaEventDisableTiming));
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    ENTER();
    return ASK("destroy_event", ID(event));
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    ENTER();
    return ASK("record_event", ID(event), ID(stream));
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    ENTER();
    return ASK("synchronize_event", ID(event));
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    ENTER();
    return ASK("query_event", ID(event)) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventElapsedTime(float *elapsed, cudaEvent_t start, cudaEvent_t end) {
    ENTER();
    *elapsed = (float)tick;
    return ASK("time_events", ID(start), ID(end)) ? cudaSuccess : cudaErrorNotReady;
}
