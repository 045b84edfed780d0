// Launches the runtime's two kernels: move.cuh's, and a plain copy.
#include "cuda/runtime/cuda_device.h"
#include "cuda/runtime/move.cuh"

// A launch takes the smallest list that is large enough. Before CUDA 12.1, a kernel's arguments end
// at 4 KiB, and a long list needs several launches.
enum { FIRST_LONG_VERSION = 12010, SHORT_LIST = 4096, MIDDLE_LIST = 12288, LONG_LIST = 32752 };

static size_t longest_list() {
    return cuda_version() >= FIRST_LONG_VERSION ? LONG_LIST : SHORT_LIST;
}

// Calls the action with each size of list, as a constant, until it returns true.
template <typename Action> static void for_each_list(Action action) {
    if (action(std::integral_constant<size_t, SHORT_LIST>()) || longest_list() == SHORT_LIST)
        return;
    if constexpr (CUDART_VERSION >= FIRST_LONG_VERSION)
        if (!action(std::integral_constant<size_t, MIDDLE_LIST>()))
            action(std::integral_constant<size_t, LONG_LIST>());
}

// A launch in the making.
struct Draft : Mover {
    cudaStream_t stream;
    uint32_t groups, members;
    bool adds;
    uint32_t end_block[LONG_LIST / sizeof(ListedGroup)];
    ListedGroup group[LONG_LIST / sizeof(ListedGroup)];
    ListedMember member[LONG_LIST / sizeof(ListedMember)];
};

static constexpr size_t list_bytes(size_t groups, size_t members) {
    return 3 * alignof(MoveList<SHORT_LIST>) + groups * (sizeof(uint32_t) + sizeof(ListedGroup)) +
           members * sizeof(ListedMember);
}

static_assert(list_bytes(1, MOST_MEMBERS) <= SHORT_LIST);

static void launch_draft(Mover *mover) {
    Draft &draft = *static_cast<Draft *>(mover);
    if (!draft.groups)
        return;
    for_each_list([&](auto bytes) {
        if (list_bytes(draft.groups, draft.members) > bytes)
            return false;
        MoveList<bytes> list;
        list.groups = draft.groups;
        list.groups_at = (uint32_t)round_up(draft.groups * sizeof(uint32_t), 16);
        list.members_at =
            (uint32_t)round_up(list.groups_at + draft.groups * sizeof(ListedGroup), 16);
        memcpy(list.bytes, draft.end_block, draft.groups * sizeof(uint32_t));
        memcpy(list.bytes + list.groups_at, draft.group, draft.groups * sizeof(ListedGroup));
        memcpy(list.bytes + list.members_at, draft.member, draft.members * sizeof(ListedMember));
        launch("launching move_kernel",
               draft.adds ? move_kernel<bytes, true> : move_kernel<bytes, false>,
               draft.end_block[draft.groups - 1], THREADS, draft.stream, list);
        return true;
    });
    draft.groups = draft.members = 0;
}

// A thread's numbers lie along an outer loop if a long one exists, so that a warp's stay together.
static int run_loop(const Group *group) {
    for (int i = LOOPS - 1; i >= (group->spare > 0); i--)
        if (group->loop[i].size >= 4 * RUN)
            return i;
    return 1;
}

static void add_group(Mover *mover, const Group *group) {
    Draft &draft = *static_cast<Draft *>(mover);
    const Piece *piece = group->first;
    if (draft.adds != piece->adds ||
        list_bytes(draft.groups + 1, draft.members + group->count) > longest_list())
        launch_draft(mover);
    draft.adds = piece->adds;

    ListedGroup &listed = draft.group[draft.groups];
    listed.abreast = Divisor::of(group->abreast);
    listed.run = (uint8_t)run_loop(group);
    listed.run_size = (uint32_t)group->loop[listed.run].size;
    int64_t threads = group->count;
    for (int i = 0; i < LOOPS; i++) {
        const int64_t size = divide_up(group->loop[i].size, i == listed.run ? RUN : 1);
        listed.from[i] = group->loop[i].from;
        listed.to[i] = group->loop[i].to;
        listed.size[i] = Divisor::of(size);
        threads *= size;
    }
    if (threads > INT32_MAX / 2)
        fatal("a halo of %lld numbers is too large for one kernel", (long long)threads * RUN);
    listed.threads = (uint32_t)threads;
    listed.first_member = draft.members;
    listed.number = (uint8_t)piece->number;
    listed.negate = piece->negate;
    listed.spare = (uint8_t)group->spare;
    for (const Member *member = group->member; member < group->member + group->count; member++)
        draft.member[draft.members++] = {uint64_t(member->from), uint64_t(member->spare_before),
                                         uint64_t(member->to)};
    const int64_t first_block = draft.groups ? draft.end_block[draft.groups - 1] : 0;
    draft.end_block[draft.groups++] = grid_blocks(first_block + divide_up(threads, THREADS));
}

void cuda_move(Device *device, Lane lane, const Piece *pieces, int count, void *const buffers[]) {
    Draft draft; // not zeroed: this is on every step's path
    static_cast<Mover &>(draft) = {add_group, launch_draft, true};
    draft.stream = stream_of(device, lane);
    draft.groups = draft.members = 0;
    draft.adds = false;
    move_in_groups(&draft, pieces, count, buffers);
}

enum { COPY_THREADS = 256 };

// The least that any step must do, and so what a step is compared with.
__global__ void copy_kernel(int4 *__restrict__ to, const int4 *__restrict__ from, size_t count) {
    const size_t i = (size_t)blockIdx.x * COPY_THREADS + threadIdx.x;
    if (i < count)
        to[i] = from[i];
}

void launch_copy(cudaStream_t stream, void *to, const void *from, size_t bytes) {
    const size_t count = bytes / sizeof(int4), done = count * sizeof(int4);
    if (count)
        launch("launching copy_kernel", copy_kernel,
               grid_blocks(divide_up((int64_t)count, COPY_THREADS)), COPY_THREADS, stream,
               static_cast<int4 *>(to), static_cast<const int4 *>(from), count);
    if (done < bytes)
        CUDA_CHECK(cudaMemcpyAsync(static_cast<char *>(to) + done,
                                   static_cast<const char *>(from) + done, bytes - done,
                                   cudaMemcpyDeviceToDevice, stream));
}

void cuda_move_load() {
    for_each_list([](auto bytes) {
        load_kernel(move_kernel<bytes, false>);
        load_kernel(move_kernel<bytes, true>);
        return false;
    });
    load_kernel(copy_kernel);
}
