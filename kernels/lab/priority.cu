// The solver's bulk kernel, and right behind it on another stream, the pack or a copy.
#include "cuda/sweeps/kernels.h"
#include "lab/tools.cuh"

namespace {

struct Setup {
    const HaloPlan *plan;
    CudaKernels kernels;
    Sweep sweep;
    void *buffers[BUFFERS], *result; // the pack and the bulk kernel both read BUFFER_ARRAY
    Events events{RACE_EVENTS};
};

void *allocate_zeroed(size_t bytes, cudaStream_t stream) {
    void *memory;
    CUDA_CHECK(cudaMalloc(&memory, bytes));
    CUDA_CHECK(cudaMemsetAsync(memory, 0, bytes, stream));
    return memory;
}

void set_up(Setup &setup, const HaloPlan *plan) {
    const Layout *layout = plan->layout;
    Problem star7 = {};
    star7.scheme = {EQUATION_DIFFUSION, STENCIL_STAR7};
    star7.precision = PRECISION_DOUBLE;
    star7.parameter = 0.1;
    setup.plan = plan;
    setup.kernels = kernels_load(&star7);
    setup.sweep.layout = layout;
    setup.sweep.steps = setup.sweep.box_count = 1;
    setup.sweep.box[0] = box_of_size(layout->size);

    const Streams streams(1);
    setup.buffers[BUFFER_ARRAY] = allocate_zeroed(layout_bytes(layout), streams[0]);
    setup.result = allocate_zeroed(layout_bytes(layout), streams[0]);
    for (int direction = 0; direction < DIRECTIONS; direction++)
        if (const size_t bytes = plan->neighbour[direction].send_bytes)
            setup.buffers[BUFFER_MESSAGE + direction] = allocate_zeroed(bytes, streams[0]);
    Formula noise = {};
    std::copy_n(layout->size, AXES, noise.grid);
    noise.random = true;
    kernels_visit(&setup.kernels, streams[0], layout, setup.buffers[BUFFER_ARRAY], &noise, true);
}

void launch_pack_or_copy(const Setup &setup, bool copy, cudaStream_t stream) {
    if (!copy) {
        launch_faces(&setup.kernels, stream, setup.plan->copies.pack.piece,
                     setup.plan->copies.pack.count, setup.buffers);
        return;
    }
    const int step[AXES] = {0, 0, 1}, up = direction_of(step), down = direction_opposite(up);
    CUDA_CHECK(
        cudaMemcpyAsync(setup.buffers[BUFFER_MESSAGE + down], setup.buffers[BUFFER_MESSAGE + up],
                        setup.plan->neighbour[up].send_bytes, cudaMemcpyDeviceToDevice, stream));
}

std::array<double, 2> trial(const Setup &setup, PriorityCase which, cudaStream_t pack,
                            cudaStream_t bulk) {
    CUDA_CHECK(cudaEventRecord(setup.events[BEGIN], bulk));
    if (!which.alone)
        launch_sweep(&setup.kernels, bulk, &setup.sweep, setup.buffers[BUFFER_ARRAY], setup.result);
    launch_pack_or_copy(setup, which.copy, pack);
    CUDA_CHECK(cudaEventRecord(setup.events[PACK_END], pack));
    CUDA_CHECK(cudaEventRecord(setup.events[BULK_END], bulk));
    return race_times(setup.events);
}

PriorityTimes measure(Setup &setup, PriorityCase which) {
    setup.kernels.planes_per_block = which.planes_per_block;
    const Streams pack(1, which.pack_priority), bulk(1, which.bulk_priority);
    const auto times =
        medians<2>([&] { return trial(setup, which, pack[0], which.alone ? pack[0] : bulk[0]); });
    return {times[0], times[1]};
}

} // namespace

void lab_priority(const HaloPlan *plan, const PriorityCase *cases, PriorityTimes *times,
                  int count) {
    Setup setup = {};
    set_up(setup, plan);
    for (int i = 0; i < count; i++)
        times[i] = measure(setup, cases[i]);
    for (void *buffer : setup.buffers)
        CUDA_CHECK(cudaFree(buffer));
    CUDA_CHECK(cudaFree(setup.result));
}
