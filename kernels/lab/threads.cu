// A kernel announces its start by a store to host memory that the host is watching, so every time
// here is on the host's clock. A start delay therefore includes that store's trip over the bus.
#include "lab/tools.cuh"

#include <atomic>
#include <thread>

namespace {

constexpr int THREAD_TRIALS = 51;

struct alignas(128) Flag {
    volatile int raised;
};

__global__ void announce(Flag *flag) {
    if (flag)
        flag->raised = 1;
}

// Spins, because waking a sleeping thread takes longer than a launch.
class Barrier {
  public:
    explicit Barrier(int parties) : parties(parties) {
    }
    void wait() {
        const int everyone = (arrivals++ / parties + 1) * parties;
        for (long spins = 0; arrivals < everyone; spins++)
            if (spins > 100000) // more threads than cores
                std::this_thread::yield();
    }

  private:
    const int parties;
    std::atomic<int> arrivals{0};
};

// The work of one trial: a burst of kernels in every stream, then one that raises a flag.
struct Work {
    int kernels;           // a stream
    Flag *flags;           // one a stream, or null
    cudaGraphExec_t graph; // the same kernels, or null
};

struct Timestamps {
    double begin, submitted, ended, probe_begin, probe_started;
};

struct Team {
    const Streams &streams;
    int threads;
    Work burst, probe;
    Barrier barrier;
    Timestamps stamps[THREADS_MAX];
};

cudaGraphExec_t graph_of(const Work &work, int branches) {
    cudaGraph_t graph;
    CUDA_CHECK(cudaGraphCreate(&graph, 0));
    for (int branch = 0; branch < branches; branch++) {
        Flag *flag = work.flags ? &work.flags[branch] : nullptr;
        void *arguments[] = {&flag};
        cudaKernelNodeParams kernel = {};
        kernel.func = (void *)announce;
        kernel.gridDim = kernel.blockDim = dim3(1);
        kernel.kernelParams = arguments;
        cudaGraphNode_t node = nullptr;
        for (int i = 0; i < work.kernels; i++) {
            const cudaGraphNode_t before = node;
            CUDA_CHECK(
                cudaGraphAddKernelNode(&node, graph, i ? &before : nullptr, i ? 1 : 0, &kernel));
        }
    }
    cudaGraphExec_t executable;
    CUDA_CHECK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    CUDA_CHECK(cudaGraphDestroy(graph));
    return executable;
}

// A thread serves the streams thread, thread + threads, and so on.
void submit(const Team &team, int thread, const Work &work) {
    if (work.graph) {
        CUDA_CHECK(cudaGraphLaunch(work.graph, team.streams[0]));
        return;
    }
    for (int i = 0; i < work.kernels; i++)
        for (size_t s = thread; s < team.streams.size(); s += team.threads)
            announce<<<1, 1, 0, team.streams[s]>>>(work.flags ? &work.flags[s] : nullptr);
    CUDA_CHECK(cudaGetLastError());
}

void synchronize(const Team &team, int thread) {
    for (size_t s = thread; s < team.streams.size(); s += team.threads)
        CUDA_CHECK(cudaStreamSynchronize(team.streams[s]));
}

void await_flags(const Team &team, int thread) {
    const double deadline = clock_now() + 0.01;
    for (size_t s = thread; s < team.streams.size(); s += team.threads)
        while (!team.probe.flags[s].raised)
            if (clock_now() > deadline) // a driver that holds launches back, or a failed kernel
                return synchronize(team, thread);
}

void take_part(Team &team, int thread) {
    Timestamps &stamps = team.stamps[thread];
    team.barrier.wait();
    stamps.begin = clock_now();
    submit(team, thread, team.burst);
    stamps.submitted = clock_now();
    synchronize(team, thread);
    stamps.ended = clock_now();

    team.barrier.wait();
    stamps.probe_begin = clock_now();
    submit(team, thread, team.probe);
    await_flags(team, thread);
    stamps.probe_started = clock_now();
    synchronize(team, thread);
    team.barrier.wait();
}

// Thread 0's share of a trial, and the figures of all threads.
std::array<double, 3> lead_trial(Team &team) {
    for (size_t s = 0; s < team.streams.size(); s++)
        team.probe.flags[s].raised = 0;
    take_part(team, 0);
    Timestamps all = team.stamps[0];
    double in_calls = 0;
    for (int thread = 0; thread < team.threads; thread++) {
        const Timestamps &stamps = team.stamps[thread];
        in_calls += stamps.submitted - stamps.begin;
        all.begin = std::min(all.begin, stamps.begin);
        all.ended = std::max(all.ended, stamps.ended);
        all.probe_begin = std::min(all.probe_begin, stamps.probe_begin);
        all.probe_started = std::max(all.probe_started, stamps.probe_started);
    }
    const double kernels = (double)team.streams.size() * THREADS_KERNELS;
    return {in_calls / kernels, (all.ended - all.begin) / kernels,
            all.probe_started - all.probe_begin};
}

std::array<double, 3> run_trials(Team &team) {
    std::vector<std::thread> others;
    for (int thread = 1; thread < team.threads; thread++)
        others.emplace_back([&team, thread] {
            for (int trial = 0; trial < 1 + THREAD_TRIALS; trial++) // medians() adds a warm-up
                take_part(team, thread);
        });
    const auto times = medians<3>([&] { return lead_trial(team); }, THREAD_TRIALS);
    for (std::thread &other : others)
        other.join();
    return times;
}

} // namespace

ThreadTimes lab_threads(Submitter submitter, int stream_count) {
    const Streams streams(stream_count);
    Flag *flags;
    CUDA_CHECK(cudaHostAlloc(&flags, THREADS_MAX * sizeof(Flag), cudaHostAllocMapped));
    const int threads = submitter == SUBMIT_THREAD_EACH ? stream_count : 1;
    Team team = {
        streams,          threads, {THREADS_KERNELS, nullptr, nullptr}, {1, flags, nullptr},
        Barrier(threads), {}};
    if (submitter == SUBMIT_GRAPH)
        for (Work *work : {&team.burst, &team.probe})
            work->graph = graph_of(*work, stream_count);

    const auto times = run_trials(team);

    if (submitter == SUBMIT_GRAPH)
        for (Work *work : {&team.burst, &team.probe})
            CUDA_CHECK(cudaGraphExecDestroy(work->graph));
    CUDA_CHECK(cudaFreeHost(flags));
    return {times[0], times[1], times[2]};
}
