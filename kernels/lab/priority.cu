// The solver's bulk kernel, and right behind it on another stream, the pack or a copy.
#include "cuda/sweeps/kernels.h"
#include "lab/tools.cuh"

struct Race {
    const HaloPlan *plan;
    CudaKernels kernels;
    Sweep sweep;
    void *buffers[BUFFERS], *result; // the pack and the bulk kernel both read BUFFER_ARRAY
    cudaEvent_t begin, follower_end, bulk_end;
};

static void *allocate_zeroed(size_t bytes, cudaStream_t stream) {
    void *memory;
    CUDA_CHECK(cudaMalloc(&memory, bytes));
    CUDA_CHECK(cudaMemsetAsync(memory, 0, bytes, stream));
    return memory;
}

Race *lab_race_create(const HaloPlan *plan) {
    const Layout *layout = plan->layout;
    Problem star7 = {};
    star7.scheme = {EQUATION_DIFFUSION, STENCIL_STAR7};
    star7.precision = PRECISION_DOUBLE;
    star7.alpha = 0.1;
    Race *race = new Race{};
    race->plan = plan;
    race->kernels = kernels_load(&star7);
    race->sweep.layout = layout;
    race->sweep.steps = race->sweep.box_count = 1;
    race->sweep.box[0] = box_of_size(layout->size);
    for (cudaEvent_t *event : {&race->begin, &race->follower_end, &race->bulk_end})
        CUDA_CHECK(cudaEventCreate(event));

    const Streams streams(1);
    race->buffers[BUFFER_ARRAY] = allocate_zeroed(layout_bytes(layout), streams[0]);
    race->result = allocate_zeroed(layout_bytes(layout), streams[0]);
    for (int direction = 0; direction < DIRECTIONS; direction++)
        if (const size_t bytes = plan->neighbour[direction].bytes)
            race->buffers[BUFFER_MESSAGE + direction] = allocate_zeroed(bytes, streams[0]);
    Formula noise = {};
    std::copy_n(layout->size, AXES, noise.grid);
    noise.random = true;
    kernels_fill(&race->kernels, streams[0], layout, race->buffers[BUFFER_ARRAY], &noise);
    return race;
}

static void launch_follower(const Race *race, Follower follower, cudaStream_t stream) {
    if (follower == FOLLOWER_PACK) {
        launch_faces(&race->kernels, stream, race->plan->pack.piece, race->plan->pack.count,
                     race->buffers);
        return;
    }
    const int step[AXES] = {0, 0, 1}, up = direction_of(step), down = direction_opposite(up);
    CUDA_CHECK(cudaMemcpyAsync(race->buffers[BUFFER_MESSAGE + down],
                               race->buffers[BUFFER_MESSAGE + up], race->plan->neighbour[up].bytes,
                               cudaMemcpyDeviceToDevice, stream));
}

static double seconds_until(const Race *race, cudaEvent_t end) {
    float milliseconds;
    CUDA_CHECK(cudaEventElapsedTime(&milliseconds, race->begin, end));
    return 1e-3 * milliseconds;
}

static std::array<double, 2> trial(const Race *race, RaceCase which, cudaStream_t follower,
                                   cudaStream_t bulk) {
    CUDA_CHECK(cudaEventRecord(race->begin, bulk));
    if (!which.alone)
        launch_sweep(&race->kernels, bulk, &race->sweep, race->buffers[BUFFER_ARRAY], race->result);
    launch_follower(race, which.follower, follower);
    CUDA_CHECK(cudaEventRecord(race->follower_end, follower));
    CUDA_CHECK(cudaEventRecord(race->bulk_end, bulk));
    CUDA_CHECK(cudaDeviceSynchronize());
    return {seconds_until(race, race->follower_end), seconds_until(race, race->bulk_end)};
}

RaceTimes lab_race_run(Race *race, RaceCase which) {
    race->kernels.planes_per_block = which.planes_per_block;
    const cudaStream_t follower = stream_create(which.follower_priority);
    const cudaStream_t bulk = stream_create(which.bulk_priority);

    const auto times =
        medians<2>([&] { return trial(race, which, follower, which.alone ? follower : bulk); });

    CUDA_CHECK(cudaStreamDestroy(follower));
    CUDA_CHECK(cudaStreamDestroy(bulk));
    return {times[0], times[1]};
}

void lab_race_free(Race *race) {
    for (void *buffer : race->buffers)
        CUDA_CHECK(cudaFree(buffer));
    CUDA_CHECK(cudaFree(race->result));
    for (cudaEvent_t event : {race->begin, race->follower_end, race->bulk_end})
        CUDA_CHECK(cudaEventDestroy(event));
    delete race;
}
