// The device's half of transport = nvshmem. It uses NVSHMEM's host library alone, which is opened
// only when it is asked for, so a machine without it runs everything else.
#include "cuda/runtime/cuda_device.h"

#ifndef HALOAPP_NVSHMEM

const NvshmemOps *cuda_nvshmem_ops() {
    return nullptr;
}

#else

#include "cuda/runtime/driver.h"

#include <nvshmem_host.h>

static_assert(sizeof(NvshmemId) == sizeof(nvshmemx_uniqueid_t));

#define NVSHMEM_FUNCTIONS(EACH)                                                                    \
    EACH(nvshmemx_get_uniqueid)                                                                    \
    EACH(nvshmemx_set_attr_uniqueid_args)                                                          \
    EACH(nvshmemx_hostlib_init_attr)                                                               \
    EACH(nvshmemx_init_status)                                                                     \
    EACH(nvshmemx_hostlib_finalize)                                                                \
    EACH(nvshmem_malloc)                                                                           \
    EACH(nvshmem_free)                                                                             \
    EACH(nvshmem_ptr)                                                                              \
    EACH(nvshmemx_putmem_signal_on_stream)                                                         \
    EACH(nvshmemx_putmem_signal_nbi_on_stream) EACH(nvshmemx_quiet_on_stream)

namespace {

struct {
#define DECLARE(name) decltype(&::name) name;
    NVSHMEM_FUNCTIONS(DECLARE)
    int signal_operation;
    bool failed; // a start that fails leaves NVSHMEM half set up
} nvshmem;

bool cannot_start(const char *call, Error *error) {
    nvshmem.failed = true;
    return error_set(
        error, STATUS_BAD_INPUT,
        "NVSHMEM cannot start here (%s failed; NVSHMEM_DEBUG=INFO says more). It needs "
        "equally many ranks on each host, and peer access or RDMA between all GPUs, which "
        "NVSHMEM_REMOTE_TRANSPORT chooses",
        call);
}

bool load(Device *, NvshmemId *id, Error *error) {
    void *library = dlopen("libnvshmem_host.so.3", RTLD_NOW);
#define AND_FIND(name) &&find_function(library, #name, nvshmem.name)
    if (!(library NVSHMEM_FUNCTIONS(AND_FIND)))
        return error_set(error, STATUS_BAD_INPUT,
                         "cannot load NVSHMEM: %s; put libnvshmem_host.so.3 on LD_LIBRARY_PATH, or "
                         "use transport = ipc",
                         dlerror());
    if (nvshmem.failed)
        return cannot_start("an earlier attempt", error);
    if (nvshmem.nvshmemx_init_status() != NVSHMEM_STATUS_NOT_INITIALIZED)
        return error_set(error, STATUS_BAD_INPUT,
                         "NVSHMEM has already been started in this process; use another transport");
    if (!id)
        return true;
    nvshmemx_uniqueid_t made = NVSHMEMX_UNIQUEID_INITIALIZER;
    if (nvshmem.nvshmemx_get_uniqueid(&made))
        return cannot_start("nvshmemx_get_uniqueid", error);
    memcpy(id, &made, sizeof made);
    return true;
}

// NVSHMEM sets a signal with a 64-bit stream operation. Where it has none, it copies the value
// from its own stack, which a graph cannot replay. Adding 1 to the cleared signal is a kernel.
int choose_signal_operation() {
    const auto has_64_bit_operations = static_cast<CUdevice_attribute>(122); // named from CUDA 12
    int has = 0;
    const auto ask = DRIVER_FUNCTION(cuDeviceGetAttribute, 12050); // it uses none before
    const bool can_set =
        ask && ask(&has, has_64_bit_operations, cuda_gpu_current()) == CUDA_SUCCESS && has;
    return can_set ? NVSHMEM_SIGNAL_SET : NVSHMEM_SIGNAL_ADD;
}

bool join(Device *, const NvshmemId *id, int rank, int ranks, Error *error) {
    nvshmemx_uniqueid_t unique;
    memcpy(&unique, id, sizeof unique);
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    if (nvshmem.nvshmemx_set_attr_uniqueid_args(rank, ranks, &unique, &attributes))
        return cannot_start("nvshmemx_set_attr_uniqueid_args", error);
    // It reports success even if only its bootstrap worked, and the next call then ends the
    // process.
    if (nvshmem.nvshmemx_hostlib_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes) ||
        nvshmem.nvshmemx_init_status() < NVSHMEM_STATUS_IS_INITIALIZED)
        return cannot_start("nvshmemx_hostlib_init_attr", error);
    nvshmem.signal_operation = choose_signal_operation();
    return true;
}

bool can_signal(Device *, Error *error) {
    return nvshmem.nvshmemx_init_status() != NVSHMEM_STATUS_LIMITED_MPG ||
           error_set(error, STATUS_BAD_INPUT,
                     "ranks share a GPU, and NVSHMEM finds no MPS server (is "
                     "nvidia-cuda-mps-control on PATH?), or thread percentages that add up to more "
                     "than 100; or use transport = ipc");
}

void leave(Device *) {
    nvshmem.nvshmemx_hostlib_finalize();
}

void *allocate_symmetric(Device *, size_t bytes) {
    return nvshmem.nvshmem_malloc(bytes);
}

void release_symmetric(Device *, void *memory) {
    nvshmem.nvshmem_free(memory);
}

void put_signal(Device *device, Lane lane, const Put *put) {
    (put->returns_early ? nvshmem.nvshmemx_putmem_signal_nbi_on_stream
                        : nvshmem.nvshmemx_putmem_signal_on_stream)(
        put->to, put->from, put->bytes, put->signal, 1, nvshmem.signal_operation, put->peer,
        stream_of(device, lane));
}

void quiet(Device *device, Lane lane) {
    nvshmem.nvshmemx_quiet_on_stream(stream_of(device, lane));
}

bool is_mapped(Device *, const void *memory, int peer) {
    return nvshmem.nvshmem_ptr(memory, peer);
}

} // namespace

const NvshmemOps *cuda_nvshmem_ops() {
    static const NvshmemOps operations = {
        load,       join,  can_signal, leave, allocate_symmetric, release_symmetric,
        put_signal, quiet, is_mapped};
    return &operations;
}

#endif
