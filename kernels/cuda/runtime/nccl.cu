// The device's half of transport = nccl. The library is opened only when it is asked for, so a
// machine without it runs everything else.
#include "cuda/runtime/cuda_device.h"

#ifndef HALOAPP_NCCL

const NcclOps *cuda_nccl_ops() {
    return nullptr;
}

#else

#include "cuda/runtime/driver.h"

#include <nccl.h>

static_assert(sizeof(NcclId) == sizeof(ncclUniqueId));

#define NCCL_FUNCTIONS(EACH)                                                                       \
    EACH(ncclGetErrorString)                                                                       \
    EACH(ncclGetUniqueId)                                                                          \
    EACH(ncclCommInitRank)                                                                         \
    EACH(ncclCommGetAsyncError)                                                                    \
    EACH(ncclCommDestroy)                                                                          \
    EACH(ncclCommAbort) EACH(ncclGroupStart) EACH(ncclGroupEnd) EACH(ncclSend) EACH(ncclRecv)

namespace {

struct {
#define DECLARE(name) decltype(&::name) name;
    NCCL_FUNCTIONS(DECLARE)
} nccl;

bool succeeds(ncclResult_t code, const char *call, Error *error) {
    return code == ncclSuccess ||
           error_set(error, STATUS_FAILURE, "%s failed: %s (NCCL_DEBUG=WARN says more)", call,
                     nccl.ncclGetErrorString(code));
}

void check(ncclResult_t code, const char *call) {
    Error error;
    if (!succeeds(code, call, &error))
        fatal("%s", error.text);
}

bool load(Device *, NcclId *id, Error *error) {
    void *library = dlopen("libnccl.so.2", RTLD_NOW);
#define AND_FIND(name) &&find_function(library, #name, nccl.name)
    if (!(library NCCL_FUNCTIONS(AND_FIND)))
        return error_set(error, STATUS_BAD_INPUT, "cannot load NCCL: %s", dlerror());
    return !id || succeeds(nccl.ncclGetUniqueId(reinterpret_cast<ncclUniqueId *>(id)),
                           "ncclGetUniqueId", error);
}

bool join(Device *device, const NcclId *id, int rank, int ranks, Error *error) {
    ncclComm_t communicator = nullptr;
    const ncclResult_t code = nccl.ncclCommInitRank(
        &communicator, ranks, *reinterpret_cast<const ncclUniqueId *>(id), rank);
    device->nccl_comm = code == ncclSuccess ? communicator : nullptr;
    return succeeds(code, "ncclCommInitRank", error);
}

void exchange(Device *device, Lane lane, const NcclCall *calls, int count) {
    const auto communicator = static_cast<ncclComm_t>(device->nccl_comm);
    const cudaStream_t stream = stream_of(device, lane);
    check(nccl.ncclGroupStart(), "ncclGroupStart");
    for (const NcclCall *call = calls; call < calls + count; call++) {
        if (call->send)
            check(nccl.ncclSend(call->buffer, call->bytes, ncclChar, call->peer, communicator,
                                stream),
                  "ncclSend");
        else
            check(nccl.ncclRecv(call->buffer, call->bytes, ncclChar, call->peer, communicator,
                                stream),
                  "ncclRecv");
    }
    check(nccl.ncclGroupEnd(), "ncclGroupEnd");
}

void leave(Device *device, bool abandon) {
    const auto communicator = static_cast<ncclComm_t>(device->nccl_comm);
    device->nccl_comm = nullptr;
    if (communicator && abandon)
        check(nccl.ncclCommAbort(communicator), "ncclCommAbort");
    else if (communicator)
        check(nccl.ncclCommDestroy(communicator), "ncclCommDestroy");
}

void poll(Device *device) {
    ncclResult_t state = ncclSuccess;
    check(nccl.ncclCommGetAsyncError(static_cast<ncclComm_t>(device->nccl_comm), &state),
          "ncclCommGetAsyncError");
    check(state, "an NCCL transfer");
}

} // namespace

const NcclOps *cuda_nccl_ops() {
    static const NcclOps operations = {load, join, exchange, leave, poll};
    return &operations;
}

#endif
