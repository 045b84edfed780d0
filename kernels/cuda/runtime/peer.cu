// The device's half of transport = ipc: mapping a neighbour's memory, and the handshake.
#include "cuda/runtime/cuda_device.h"
#include "cuda/runtime/driver.h"

#include <cuda/atomic>
#include <cuda/std/chrono>

static_assert(sizeof(PeerHandle) == sizeof(cudaIpcMemHandle_t));

using Flag = cuda::atomic_ref<uint32_t, cuda::thread_scope_system>;

// One warp, a thread per neighbour: it is so small that waiting hardly slows the other kernels.
// The pack ended before this kernel began, so the release covers its stores, and the unpack begins
// after the acquire. Both are at system scope, as the other end may be another GPU.
__global__ void handshake_kernel(const __grid_constant__ Handshake flags,
                                 const volatile int *abandoned, int64_t limit_ms) {
    using Clock = cuda::std::chrono::system_clock;
    const int thread = (int)threadIdx.x;
    if (thread < flags.signal_count)
        Flag(*flags.signal[thread]).store(1, cuda::memory_order_release);
    __syncwarp();
    if (thread < flags.wait_count) {
        const Flag flag(*flags.wait[thread]);
        const auto deadline = Clock::now() + cuda::std::chrono::milliseconds(limit_ms);
        for (unsigned turns = 1; !flag.load(cuda::memory_order_acquire); turns++) {
            if (turns % 1024)
                continue;
            if (*abandoned)
                break;
            if (Clock::now() > deadline)
                __trap(); // the host would have given up by now, if it were watching
        }
    }
    __syncwarp();
    if (thread < flags.wait_count)
        Flag(*flags.wait[thread]).store(0, cuda::memory_order_relaxed);
}

namespace {

constexpr int BATCH_VERSION = CUDA_VERSION < 12000 ? 11070 : 12000;

class StreamOperations {
  public:
    void write(uint32_t *flag, uint32_t value) {
        auto &operation = list[count++].writeValue;
        operation.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32; // fenced at system scope by default
        operation.address = reinterpret_cast<CUdeviceptr>(flag);
        operation.value = value;
    }
    void wait_for(uint32_t *flag, uint32_t value, unsigned flags = 0) {
        auto &operation = list[count++].waitValue;
        operation.operation = CU_STREAM_MEM_OP_WAIT_VALUE_32;
        operation.address = reinterpret_cast<CUdeviceptr>(flag);
        operation.value = value;
        operation.flags = CU_STREAM_WAIT_VALUE_GEQ | flags; // allows for wrapping around
    }
    void queue_on(cudaStream_t stream) {
        static const auto batch = DRIVER_FUNCTION(cuStreamBatchMemOp, BATCH_VERSION);
        if (!batch)
            fatal("the driver has no cuStreamBatchMemOp");
        if (const CUresult code = batch(stream, count, list, 0))
            fatal("cuStreamBatchMemOp failed with driver error %d", (int)code);
    }

  private:
    CUstreamBatchMemOpParams list[3 * DIRECTIONS + 1] = {};
    unsigned count = 0;
};

// Where ranks take turns on one GPU, a spinning kernel would use up the turn that its neighbour
// needs. A stream that waits on a flag gives the turn away, but one that waits on an event does
// not. So the bulk lane also waits on a flag, the gate, which counts this lane's handshakes.
void handshake_by_stream(CudaDevice *device, Lane lane, const Handshake *flags) {
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    CUDA_CHECK(cudaStreamIsCapturing(stream_of(device, lane), &capture));
    // No gate in a graph: it has no edge for a flag, and might run the wait before the write.
    const bool gated =
        device->options.time_sliced && lane != LANE_BULK && capture == cudaStreamCaptureStatusNone;

    StreamOperations own, bulk;
    for (int i = 0; i < flags->signal_count; i++)
        own.write(flags->signal[i], 1);
    for (int i = 0; i < flags->wait_count; i++)
        own.wait_for(flags->wait[i], 1, device->wait_flags);
    for (int i = 0; i < flags->wait_count; i++)
        own.write(flags->wait[i], 0);
    if (gated)
        own.write(device->gate, ++device->gates);
    own.queue_on(stream_of(device, lane));
    if (gated) {
        bulk.wait_for(device->gate, device->gates);
        bulk.queue_on(stream_of(device, LANE_BULK));
    }
}

void handshake(Device *base, Lane lane, const Handshake *flags) {
    CudaDevice *device = cuda_device(base);
    // A link without native atomics, such as PCIe, also gets stream operations.
    if (device->options.time_sliced || flags->without_atomics) {
        handshake_by_stream(device, lane, flags);
        return;
    }
    const double limit_ms = 1000 * device_patience(&device->options);
    launch("launching handshake_kernel", handshake_kernel, 1, WARP, stream_of(device, lane), *flags,
           device->abandoned, (int64_t)limit_ms);
}

void abandon(Device *device) {
    *cuda_device(device)->abandoned = 1;
}

PeerAccess reaches(Device *, const char *uuid) {
    int own = cuda_gpu_current(), count = 0;
    CUDA_CHECK(cudaGetDeviceCount(&count));
    for (int gpu = 0; gpu < count; gpu++) {
        char text[sizeof(Gpu::uuid)];
        cuda_uuid_text(gpu, text);
        if (strcmp(text, uuid) != 0)
            continue;
        if (gpu == own)
            return PEER_ATOMICS;
        int stores = 0, atomics = 0;
        CUDA_CHECK(cudaDeviceCanAccessPeer(&stores, own, gpu));
        if (stores)
            CUDA_CHECK(
                cudaDeviceGetP2PAttribute(&atomics, cudaDevP2PAttrNativeAtomicSupported, own, gpu));
        return atomics ? PEER_ATOMICS : stores ? PEER_STORES : PEER_UNREACHABLE;
    }
    return PEER_HIDDEN;
}

bool share(Device *, void *allocation, PeerHandle *handle, Error *error) {
    return cuda_succeeds(
        cudaIpcGetMemHandle(reinterpret_cast<cudaIpcMemHandle_t *>(handle), allocation),
        "cudaIpcGetMemHandle", error);
}

void *open_mapping(Device *, const PeerHandle *handle, Error *error) {
    void *mapping = nullptr;
    const cudaError_t code =
        cudaIpcOpenMemHandle(&mapping, *reinterpret_cast<const cudaIpcMemHandle_t *>(handle),
                             cudaIpcMemLazyEnablePeerAccess);
    return cuda_succeeds(code, "cudaIpcOpenMemHandle", error) ? mapping : nullptr;
}

void close_mapping(Device *, void *mapping) {
    CUDA_CHECK(cudaIpcCloseMemHandle(mapping));
}

} // namespace

const PeerOps cuda_peer_ops = {reaches, share, open_mapping, close_mapping, handshake, abandon};

void cuda_peer_create(CudaDevice *device) {
    load_kernel(handshake_kernel);
    // A GPU may reorder the writes that reach it, and then a flag could overtake its message.
    int can_flush = 0;
    CUDA_CHECK(
        cudaDeviceGetAttribute(&can_flush, cudaDevAttrCanFlushRemoteWrites, cuda_gpu_current()));
    device->wait_flags = can_flush ? CU_STREAM_WAIT_VALUE_FLUSH : 0;
    device->abandoned = static_cast<int *>(device->allocate(device, MEMORY_PINNED, sizeof(int)));
    device->gate =
        static_cast<uint32_t *>(device->allocate(device, MEMORY_DEVICE, sizeof(uint32_t)));
    if (!device->abandoned || !device->gate)
        fatal("the GPU is out of memory before any field is allocated");
}
