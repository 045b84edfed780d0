// Launches the runtime's two kernels: move.cuh's, and a plain copy.
#include "cuda/runtime/cuda_device.h"
#include "cuda/runtime/move.cuh"

#include <algorithm>

// A launch takes the smallest list that is large enough. Before CUDA 12.1, a kernel's arguments end
// at 4 KiB, and a long list needs several launches.
enum { FIRST_LONG_VERSION = 12010, SHORT_LIST = 4096, MIDDLE_LIST = 12288, LONG_LIST = 32752 };

static size_t longest_list() {
    static const bool allows_long = [] {
        int driver = 0;
        CUDA_CHECK(cudaDriverGetVersion(&driver));
        return std::min(driver, CUDART_VERSION) >= FIRST_LONG_VERSION;
    }();
    return allows_long ? LONG_LIST : SHORT_LIST;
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
struct Draft {
    cudaStream_t stream;
    void *const *buffers;
    uint32_t groups, members;
    bool adds;
    uint32_t end_block[LONG_LIST / sizeof(Group)];
    Group group[LONG_LIST / sizeof(Group)];
    Member member[LONG_LIST / sizeof(Member)];
};

static size_t list_bytes(size_t groups, size_t members) {
    return 3 * alignof(MoveList<SHORT_LIST>) + groups * (sizeof(uint32_t) + sizeof(Group)) +
           members * sizeof(Member);
}

static void launch_draft(Draft &draft) {
    for_each_list([&](auto bytes) {
        if (list_bytes(draft.groups, draft.members) > bytes)
            return false;
        MoveList<bytes> list;
        list.groups = draft.groups;
        list.groups_at = (uint32_t)round_up(draft.groups * sizeof(uint32_t), 16);
        list.members_at = (uint32_t)round_up(list.groups_at + draft.groups * sizeof(Group), 16);
        memcpy(list.bytes, draft.end_block, draft.groups * sizeof(uint32_t));
        memcpy(list.bytes + list.groups_at, draft.group, draft.groups * sizeof(Group));
        memcpy(list.bytes + list.members_at, draft.member, draft.members * sizeof(Member));
        launch("launching move_kernel",
               draft.adds ? move_kernel<bytes, true> : move_kernel<bytes, false>,
               draft.end_block[draft.groups - 1], THREADS, draft.stream, list);
        return true;
    });
    draft.groups = draft.members = 0;
}

static bool same_strides(const View &a, const View &b) {
    return std::equal(a.stride, a.stride + AXES, b.stride) &&
           a.variable_stride == b.variable_stride;
}

static bool same_shape(const Piece &a, const Piece &b) {
    return std::equal(a.size, a.size + AXES, b.size) && same_strides(a.from, b.from) &&
           same_strides(a.to, b.to) && a.variables == b.variables &&
           a.value_bytes == b.value_bytes && a.number == b.number && a.adds == b.adds &&
           a.spare[0] + a.spare[1] == b.spare[0] + b.spare[1];
}

static Member member_of(const Piece &piece, void *const *buffers) {
    const int64_t to = piece.to.origin - piece.spare[0] * piece.to.stride[AXIS_X];
    return {uint64_t(buffers[piece.from_buffer]) + piece.from.origin * piece.value_bytes,
            uint64_t(piece.spare[0]), uint64_t(buffers[piece.to_buffer]) + to * piece.value_bytes,
            piece.negate};
}

// Sorts the members, and returns how many at a time share their rows in an array, as interleaved
// fields do, and the two x faces. Moving those side by side reads each line, and opens each page of
// memory, only once.
static int line_up(Member *members, int count, const Piece &piece, const Loops &loops) {
    const bool in_target = piece.from_buffer < piece.to_buffer;
    const auto address = [&](Member member) -> int64_t {
        return in_target ? member.to : member.from;
    };
    std::sort(members, members + count,
              [&](Member a, Member b) { return address(a) < address(b); });
    const Loop rows = loops.loop[1].size > 1 ? loops.loop[1] : loops.loop[0];
    const int64_t row = std::abs(in_target ? rows.to : rows.from) * number_bytes(piece.number);
    int abreast = 1;
    while (abreast < count && address(members[abreast]) - address(*members) < row)
        abreast++;
    return count % abreast ? 1 : abreast;
}

// A thread's numbers lie along an outer loop if a long one exists, so that a warp's stay together.
static int run_loop(const Loops &loops, bool has_spare) {
    for (int i = LOOPS - 1; i >= has_spare; i--)
        if (loops.loop[i].size >= 4 * RUN)
            return i;
    return 1;
}

static void add_group(Draft &draft, const Piece *const *alike, int count) {
    Piece shape = **alike;
    if (draft.groups && (draft.adds != shape.adds ||
                         list_bytes(draft.groups + 1, draft.members + count) > longest_list()))
        launch_draft(draft);
    const int spare = shape.spare[0] + shape.spare[1];
    shape.size[AXIS_X] += spare;
    const Loops loops = piece_loops(&shape);
    Member *members = &draft.member[draft.members];
    for (int i = 0; i < count; i++)
        members[i] = member_of(*alike[i], draft.buffers);

    Group &group = draft.group[draft.groups];
    group.abreast = Divisor::of(line_up(members, count, shape, loops));
    group.run = (uint8_t)run_loop(loops, spare);
    group.run_size = (uint32_t)loops.loop[group.run].size;
    int64_t threads = count;
    for (int i = 0; i < LOOPS; i++) {
        const int64_t size = divide_up(loops.loop[i].size, i == group.run ? RUN : 1);
        group.from[i] = loops.loop[i].from;
        group.to[i] = loops.loop[i].to;
        group.size[i] = Divisor::of(size);
        threads *= size;
    }
    if (threads > INT32_MAX / 2)
        fatal("a halo of %lld numbers is too large for one kernel", (long long)threads * RUN);
    group.threads = (uint32_t)threads;
    group.first_member = draft.members;
    group.number = (uint8_t)shape.number;
    group.spare = (uint8_t)spare;
    draft.end_block[draft.groups] = grid_blocks(
        (draft.groups ? draft.end_block[draft.groups - 1] : 0) + divide_up(threads, THREADS));
    draft.adds = shape.adds;
    draft.groups++;
    draft.members += count;
}

static void add_pieces(Draft &draft, const Piece **pieces, const Piece **end) {
    enum { MOST_MEMBERS = 128 }; // so that any group fits a short list
    while (pieces < end) {
        const Piece *first = *pieces;
        const Piece **others = std::partition(
            pieces, end, [&](const Piece *piece) { return same_shape(*piece, *first); });
        for (int count = 0; pieces < others; pieces += count) {
            count = (int)smaller(others - pieces, MOST_MEMBERS);
            add_group(draft, pieces, count);
        }
    }
}

void cuda_move(Device *device, Lane lane, const Piece *pieces, int count, void *const buffers[]) {
    Draft draft; // not zeroed: this is on every step's path
    draft.stream = stream_of(device, lane);
    draft.buffers = buffers;
    draft.groups = draft.members = 0;
    const Piece *chosen[COUNT_OF(draft.member)];
    for (int turn = 0, turns = pieces_turns(pieces, count); turn < turns; turn++) {
        for (const Piece *next = pieces; next < pieces + count;) {
            const Piece **end = chosen;
            for (; next < pieces + count && end < chosen + COUNT_OF(chosen); next++)
                if (next->turn == turn && box_cells(box_of_size(next->size)))
                    *end++ = next;
            add_pieces(draft, chosen, end);
        }
        if (draft.groups)
            launch_draft(draft);
    }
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
