// schedule = resident: each block keeps a tile in shared memory for many steps, and after each one
// posts its rim straight into the inboxes of the tiles around it. halo/tiles.h has the plan.
#include "cuda/sweeps/dispatch.cuh"
#include "physics/leapfrog.h"

#include <cuda/std/chrono>

enum { THREADS = 1024, LETTERS_IN_FLIGHT = 4, SPINS_BETWEEN_CHECKS = 1024 };

// A thread holds this many new values in registers, until all threads have read the old ones.
template <typename real> constexpr int PLANES = 128 / sizeof(real);

// Eight aligned bytes arrive together, also from another GPU. So a word that has the step's number
// has its data too, and no fence or flag is needed.
template <typename real> struct alignas(2 * sizeof(real)) Letter {
    static constexpr int WORDS = sizeof(real) / 4;
    uint64_t word[WORDS];

    DEVICE_FUNCTION void post(real value, uint32_t step) {
        uint32_t data[WORDS];
        memcpy(data, &value, sizeof value);
        const uint64_t stamp = (uint64_t)step << 32;
        if constexpr (WORDS == 2)
            asm volatile("st.volatile.global.v2.u64 [%0], {%1, %2};" ::"l"(word),
                         "l"(stamp | data[0]), "l"(stamp | data[1]));
        else
            *(volatile uint64_t *)word = stamp | data[0];
    }
    DEVICE_FUNCTION Letter fetch() const {
        Letter copy;
        if constexpr (WORDS == 2)
            asm volatile("ld.volatile.global.v2.u64 {%0, %1}, [%2];"
                         : "=l"(copy.word[0]), "=l"(copy.word[1])
                         : "l"(word));
        else
            copy.word[0] = *(const volatile uint64_t *)word;
        return copy;
    }
    DEVICE_FUNCTION bool is_of(uint32_t step) const {
        return word[0] >> 32 == step && word[WORDS - 1] >> 32 == step;
    }
    DEVICE_FUNCTION real value() const {
        const uint32_t data[] = {(uint32_t)word[0], (uint32_t)word[WORDS - 1]};
        real result;
        memcpy(&result, data, sizeof result);
        return result;
    }
};

template <typename real> struct Job : ResidentSteps {
    const real *from;
    real *to;
    View view;
    int box[AXES];
    unsigned letters; // in one inbox
    real scale;
    Weights weights;
};

// Calls visit(index in the field, number in the tile) for the tile's cells and all of its ghosts,
// or only those ghosts that are outside the rank's box.
template <typename real, typename Visit>
DEVICE_FUNCTION void for_each_cell(const Job<real> &job, const ResidentTile &tile, bool all_ghosts,
                                   Visit visit) {
    const int radius = job.tiling.radius;
    const int cells = (tile.size[AXIS_X] + 2 * radius) * (tile.size[AXIS_Y] + 2 * radius) *
                      (tile.size[AXIS_Z] + 2 * radius);
    for (int number = (int)threadIdx.x; number < cells; number += THREADS) {
        int64_t index = job.view.origin + tile.variable * job.view.variable_stride;
        bool others = false;
        int rest = number;
        UNROLLED for (int axis = 0; axis < AXES; axis++) {
            const int padded = tile.size[axis] + 2 * radius;
            const int within = rest % padded - radius, at = tile.low[axis] + within;
            others |= (within < 0 || within >= tile.size[axis]) && at >= 0 && at < job.box[axis];
            index += at * job.view.stride[axis];
            rest /= padded;
        }
        if (all_ghosts || !others)
            visit(index, number);
    }
}

// The cells that one thread updates, one above the other.
struct Run {
    int first, planes, dy, dz;
    int3 at; // the first of them, in the rank's box
};

DEVICE_FUNCTION Run run_of_thread(const ResidentTile &tile, int radius) {
    const int nx = tile.size[AXIS_X], columns = nx * tile.size[AXIS_Y], thread = (int)threadIdx.x;
    const int layers = THREADS / columns, planes = (tile.size[AXIS_Z] + layers - 1) / layers;
    const int x = thread % nx, y = thread % columns / nx, z = thread / columns * planes;
    const int dy = nx + 2 * radius, dz = dy * (tile.size[AXIS_Y] + 2 * radius);
    return {x + radius + (y + radius) * dy + (z + radius) * dz,
            min(planes, tile.size[AXIS_Z] - z),
            dy,
            dz,
            {tile.low[AXIS_X] + x, tile.low[AXIS_Y] + y, tile.low[AXIS_Z] + z}};
}

// The step before has no room on the chip, so it stays in `to`, which L2 holds.
template <typename real>
DEVICE_FUNCTION real leap(const Job<real> &job, int variable, int3 at, real u, real force) {
    const View &view = job.view;
    real &previous = job.to[view.origin + variable * view.variable_stride + at.x +
                            at.y * view.stride[AXIS_Y] + at.z * view.stride[AXIS_Z]];
    const real *weights = static_cast<const real *>(job.weights.origin);
    const real next = leapfrog(
        u, previous, weights[at.x + at.y * job.weights.row + at.z * job.weights.plane], force);
    previous = u;
    return next;
}

template <typename P, typename real = typename P::real>
DEVICE_FUNCTION void update(const Job<real> &job, real *cells, Run run, int variable) {
    // Or the compiler would work out every address before the first step, and run out of registers.
    asm volatile("" : "+r"(run.first), "+r"(run.planes), "+r"(run.dy), "+r"(run.dz));
    real next[PLANES<real>] = {};
    real *cell = cells + run.first;
    UNROLLED for (int z = 0; z < PLANES<real>; z++, cell += run.dz) {
        if (z >= run.planes)
            break;
        next[z] = update_at({P::equation, P::stencil}, cell, 1, run.dy, run.dz, job.scale);
    }
    __syncthreads();
    asm volatile("" : "+r"(run.first), "+r"(run.planes), "+r"(run.dz));
    if constexpr (P::stepping == SECOND_ORDER)
        asm volatile("" : "+r"(run.at.x), "+r"(run.at.y), "+r"(run.at.z));
    cell = cells + run.first;
    UNROLLED for (int z = 0; z < PLANES<real>; z++, cell += run.dz) {
        if (z >= run.planes)
            break;
        if constexpr (P::stepping == SECOND_ORDER)
            next[z] = leap(job, variable, {run.at.x, run.at.y, run.at.z + z}, *cell, next[z]);
        *cell = next[z];
    }
}

// Whether a letter that is late is still worth waiting for. `deadline` starts as 0.
template <typename real>
DEVICE_FUNCTION bool keep_waiting(const Job<real> &job, int64_t &deadline) {
    using namespace cuda::std::chrono;
    const int64_t now = duration_cast<nanoseconds>(system_clock::now().time_since_epoch()).count();
    volatile int *gave_up = job.gave_up;
    if (!deadline)
        deadline = now + (int64_t)(1e9 * job.patience);
    if (now > deadline && !job.on_trial)
        __trap();
    if (now > deadline)
        *gave_up = 1;
    return !*gave_up;
}

// Two inboxes are enough: a tile can post step n + 2 only after it has had its neighbour's step
// n + 1, which was posted after step n had been read.
template <typename real, typename Read>
DEVICE_FUNCTION void post_rim(const Job<real> &job, const TileRoute *routes, int count,
                              uint32_t step, Read read) {
    for (int i = (int)threadIdx.x; i < count; i += THREADS) {
        const TileRoute route = routes[i];
        const real value = read(route.rim);
        Letter<real> *inbox = static_cast<Letter<real> *>(job.inbox[route.towards]);
        inbox[step % 2 * job.letters + route.letter].post(route.negate ? -value : value, step);
    }
}

// False if the thread has given up.
template <typename real>
DEVICE_FUNCTION bool fill_ghosts(const Job<real> &job, real *cells, const TileRoute *routes,
                                 int count, uint32_t step) {
    const Letter<real> *inbox = static_cast<Letter<real> *>(job.inbox[DIRECTION_SELF]) +
                                step % 2 * job.letters + blockIdx.x * job.tiling.most_ghosts;
    bool waiting = true;
    for (int first = (int)threadIdx.x; first < count; first += LETTERS_IN_FLIGHT * THREADS) {
        Letter<real> letter[LETTERS_IN_FLIGHT] = {};
        int64_t deadline = 0;
        for (unsigned spins = 1, missing = ~0U; missing && waiting; spins++) {
            UNROLLED for (int k = 0; k < LETTERS_IN_FLIGHT; k++) {
                if (first + k * THREADS < count && missing >> k & 1)
                    letter[k] = inbox[first + k * THREADS].fetch();
            }
            missing = 0;
            UNROLLED for (int k = 0; k < LETTERS_IN_FLIGHT; k++) {
                missing |= (first + k * THREADS < count && !letter[k].is_of(step)) << k;
            }
            if (spins % SPINS_BETWEEN_CHECKS == 0)
                waiting = keep_waiting(job, deadline);
        }
        UNROLLED for (int k = 0; k < LETTERS_IN_FLIGHT; k++) {
            if (first + k * THREADS < count && waiting)
                cells[routes[first + k * THREADS].ghost] = letter[k].value();
        }
    }
    return waiting;
}

template <typename P>
__global__ void __launch_bounds__(THREADS, 1)
    resident_kernel(const __grid_constant__ Job<typename P::real> job) {
    using real = typename P::real;
    extern __shared__ int4 shared[];
    TileRoute *routes = reinterpret_cast<TileRoute *>(shared);
    real *cells = reinterpret_cast<real *>(routes + job.tiling.most_ghosts);
    const ResidentTile &tile = job.tiles[blockIdx.x];
    const Run run = run_of_thread(tile, P::radius);
    const int count = tile.routes;

    for (int i = (int)threadIdx.x; i < count; i += THREADS)
        routes[i] = job.routes[blockIdx.x * job.tiling.most_ghosts + i];
    for_each_cell(job, tile, true, [&](int64_t index, int cell) { cells[cell] = job.from[index]; });
    __syncthreads();

    // As in the overlapped step, the rim is computed first, and travels while the tile is. For a
    // wider stencil, computing the rim twice costs more than that saves.
    constexpr bool CHEAP = !P::box && P::radius == 1 && P::stepping == FIRST_ORDER;
    const bool rim_first = CHEAP && job.computes && job.exchanges;
    for (uint32_t step = job.exchanged + 1; step != job.exchanged + 1 + job.steps; step++) {
        if (rim_first)
            post_rim(job, routes, count, step, [&](int rim) {
                return update_at({P::equation, P::stencil}, cells + rim, 1, run.dy, run.dz,
                                 job.scale);
            });
        if (job.computes)
            update<P>(job, cells, run, tile.variable);
        if (job.exchanges && !rim_first) {
            __syncthreads();
            post_rim(job, routes, count, step, [&](int rim) { return cells[rim]; });
        }
        if (!__syncthreads_and(!job.exchanges || fill_ghosts(job, cells, routes, count, step)))
            return;
    }
    for_each_cell(job, tile, false, [&](int64_t index, int cell) {
        // The step before goes to the other level. No tile has yet to load from there: those that
        // read this one's cells have posted a step since.
        if constexpr (P::stepping == SECOND_ORDER)
            const_cast<real *>(job.from)[index] = job.to[index];
        job.to[index] = cells[cell];
    });
}

// An iterative solver needs the host in every step, so it has none.
template <typename P> const void *resident_kernel_for() {
    if constexpr (P::stepping == ITERATIVE)
        return nullptr;
    else
        return (const void *)resident_kernel<P>;
}

TileLimits resident_load(const CudaKernels *kernels) {
    return with_traits(kernels, [&](auto traits) {
        using P = decltype(traits);
        const void *kernel = resident_kernel_for<P>();
        if (!kernel)
            return TileLimits{};
        CUDA_CHECK(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                        kernels->shared_bytes_per_block));
        load_kernel(kernel);
        return TileLimits{kernels->multiprocessors, THREADS, PLANES<typename P::real>,
                          (size_t)kernels->shared_bytes_per_block};
    });
}

void resident_launch(const CudaKernels *kernels, cudaStream_t stream, const Layout *layout,
                     const ResidentSteps *steps, const void *from, void *to) {
    with_traits(kernels, [&](auto traits) {
        using real = typename decltype(traits)::real;
        const int64_t *size = layout->size;
        Job<real> job = {*steps,
                         static_cast<const real *>(from),
                         static_cast<real *>(to),
                         layout->store[STORE_MAIN].view,
                         {(int)size[AXIS_X], (int)size[AXIS_Y], (int)size[AXIS_Z]},
                         (unsigned)tiling_letters(&steps->tiling),
                         (real)kernels->scale,
                         kernels->weights};
        void *arguments[] = {&job};
        cuda_check(cudaLaunchKernel(resident_kernel_for<decltype(traits)>(),
                                    tiling_tiles(&steps->tiling), THREADS, arguments,
                                    tiling_shared_bytes(&steps->tiling), stream),
                   "launching resident_kernel");
    });
}
