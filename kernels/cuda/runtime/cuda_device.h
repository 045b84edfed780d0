#pragma once

#include "cuda/sweeps/kernels.h"

struct CudaBackend : Backend {
    BackendOptions options;
    Kernels kernels;
    cudaStream_t stream[LANES];

    volatile int *abandoned; // pinned: tells waiting handshakes to give up
    uint32_t *gate;          // see handshake_by_stream
    void *communicator;      // NCCL's
};

inline CudaBackend *cuda_backend(Backend *backend) {
    return static_cast<CudaBackend *>(backend);
}

extern const PeerOps cuda_peer_ops;
void cuda_peer_create(CudaBackend *backend);
void cuda_peer_free(CudaBackend *backend);

const NcclOps *cuda_nccl_ops(); // NULL in a build without NCCL

void cuda_uuid_text(int device, char (&text)[sizeof(Gpu::uuid)]);
