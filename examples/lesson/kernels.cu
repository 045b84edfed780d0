// The lesson's kernels, and the launchers that lesson.h describes.
#include "cells.h"

namespace {

// A bulk block covers few planes. It soon ends, and a kernel with priority can take its place.
constexpr int WIDTH = 64, HEIGHT = 4, PLANES = 8, THREADS = WIDTH * HEIGHT;

__host__ __device__ int blocks_for(int cells, int per_block) {
    return (cells + per_block - 1) / per_block;
}

__global__ void bulk(int edge, const double *__restrict__ u, double *__restrict__ next) {
    int x = 1 + blockIdx.x * WIDTH + threadIdx.x, y = 1 + blockIdx.y * HEIGHT + threadIdx.y;
    int first = 1 + blockIdx.z % blocks_for(edge, PLANES) * PLANES;
    if (x > edge || y > edge)
        return;
    for (int z = first; z < first + PLANES && z <= edge; z++)
        next[cell_at(edge, x, y, z)] = new_value(edge, u, cell_at(edge, x, y, z));
}

__global__ void pack(int edge, const double *u, double *faces) {
    int i = blockIdx.x * THREADS + threadIdx.x;
    if (i < FACES * edge * edge)
        faces[i] = new_value(edge, u, face_cell(edge, i, 1));
}

__global__ void unpack(int edge, const double *faces, double *next) {
    int i = blockIdx.x * THREADS + threadIdx.x;
    if (i < FACES * edge * edge)
        next[face_cell(edge, i, 0)] = faces[i];
}

// These two have a block for each row.
__global__ void fill(Box box, double *u) {
    int y = blockIdx.x, z = blockIdx.y;
    for (int x = threadIdx.x; x < box.edge + 2; x += THREADS)
        u[cell_at(box.edge, x, y, z)] = exact_value(box, x, y, z, 0);
}

// atomicMax takes no doubles, but positive doubles sort as their bits do.
__device__ unsigned long long largest_bits;

__global__ void compare(Box box, const double *u) {
    double largest = 0;
    for (int x = 1 + threadIdx.x; x <= box.edge; x += THREADS)
        largest = fmax(largest, error_at(box, u, x, 1 + blockIdx.x, 1 + blockIdx.y));
    atomicMax(&largest_bits, (unsigned long long)__double_as_longlong(largest));
}

int face_blocks(Box box) {
    return blocks_for(FACES * box.edge * box.edge, THREADS);
}

} // namespace

void launch_fill(Box box, double *u, cudaStream_t stream) {
    fill<<<dim3(box.edge + 2, box.edge + 2), THREADS, 0, stream>>>(box, u);
    CUDA(cudaGetLastError());
}

void launch_bulk(Box box, const double *u, double *next, cudaStream_t stream) {
    dim3 grid(blocks_for(box.edge, WIDTH), blocks_for(box.edge, HEIGHT),
              blocks_for(box.edge, PLANES) * box.work);
    bulk<<<grid, dim3(WIDTH, HEIGHT), 0, stream>>>(box.edge, u, next);
    CUDA(cudaGetLastError());
}

void launch_pack(Box box, const double *u, double *faces, cudaStream_t stream) {
    pack<<<face_blocks(box), THREADS, 0, stream>>>(box.edge, u, faces);
    CUDA(cudaGetLastError());
}

void launch_unpack(Box box, const double *faces, double *next, cudaStream_t stream) {
    unpack<<<face_blocks(box), THREADS, 0, stream>>>(box.edge, faces, next);
    CUDA(cudaGetLastError());
}

double largest_error(Box box, const double *u) {
    double largest = 0;
    CUDA(cudaMemcpyToSymbol(largest_bits, &largest, sizeof largest));
    compare<<<dim3(box.edge, box.edge), THREADS>>>(box, u);
    CUDA(cudaGetLastError());
    CUDA(cudaMemcpyFromSymbol(&largest, largest_bits, sizeof largest));
    return largest;
}
