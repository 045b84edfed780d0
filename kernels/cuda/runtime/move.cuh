// The kernel that packs, unpacks and fills walls: a whole list of pieces in one launch. The list
// travels in the kernel's arguments, so a graph holds it too.
#pragma once

#include "cuda/runtime/check.h"

extern "C" {
#include "device/groups.h"
}

// A thread takes RUN numbers, which share its index arithmetic.
enum { THREADS = 128, RUN = 4 };

// Division of numbers below 2^31, by a multiplication.
struct Divisor {
    uint32_t value, inverse;

    static Divisor of(int64_t value) {
        const int bits = value > 1 ? 64 - __builtin_clzll(value - 1) : 0;
        return {uint32_t(value), uint32_t((uint64_t(1) << (31 + bits)) / value + 1)};
    }

    // Divides the index, and returns the remainder.
    DEVICE_FUNCTION uint32_t split(uint32_t &index) const {
        const uint32_t whole = index;
        index = uint32_t(uint64_t(whole) * inverse >> (63 - __clz(value - 1)));
        return whole - index * value;
    }
};

// A Group, as the kernel takes it. A thread's number counts first through the members
// that lie abreast, then through the loops, and last through the other members.
struct ListedGroup {
    int64_t from[LOOPS], to[LOOPS]; // strides, in numbers
    Divisor abreast, size[LOOPS];
    uint32_t threads, first_member;
    uint32_t run_size; // of loop `run`, whose `size` is a RUN-th of this
    uint8_t run, number, negate, spare;
};

struct ListedMember {
    uint64_t from : 60, spare_before : 4;
    uint64_t to;
};

// Holds each group's last block, then the groups, then their members.
template <size_t BYTES> struct MoveList {
    uint32_t groups, groups_at, members_at;
    alignas(16) char bytes[BYTES - 16];
};

template <typename Word, bool ADDS>
DEVICE_FUNCTION void move_run(const ListedGroup &group, ListedMember member, int64_t from_index,
                              int64_t to_index, uint32_t at) {
    const Word *from = reinterpret_cast<const Word *>(member.from) + from_index;
    Word *to = reinterpret_cast<Word *>(member.to) + to_index;
    const uint32_t step = group.size[group.run].value;
    const int64_t from_step = step * group.from[group.run], to_step = step * group.to[group.run];
    const Number number = Number(group.number);
    // All reads come before the first store, so that they are in flight together.
    Word value[RUN], held[RUN];
    UNROLLED for (int i = 0; i < RUN; i++) {
        if (at + i * step < group.run_size) {
            value[i] = from[i * from_step];
            held[i] = ADDS ? to[i * to_step] : 0;
        }
    }
    UNROLLED for (int i = 0; i < RUN; i++) {
        if (at + i * step < group.run_size) {
            const Word own = group.negate ? Word(number_negated(number, value[i])) : value[i];
            to[i * to_step] = ADDS ? Word(number_sum(number, held[i], own)) : own;
        }
    }
}

template <size_t BYTES, bool ADDS>
__global__ void __launch_bounds__(THREADS)
    move_kernel(const __grid_constant__ MoveList<BYTES> list) {
    const uint32_t *end_block = reinterpret_cast<const uint32_t *>(list.bytes);
    uint32_t which = 0;
    for (uint32_t last = list.groups - 1; which < last;) {
        const uint32_t middle = (which + last) / 2;
        if (blockIdx.x < end_block[middle])
            last = middle;
        else
            which = middle + 1;
    }
    const ListedGroup &group =
        reinterpret_cast<const ListedGroup *>(list.bytes + list.groups_at)[which];
    uint32_t index = (blockIdx.x - (which ? end_block[which - 1] : 0)) * THREADS + threadIdx.x;
    if (index >= group.threads)
        return;

    const uint32_t beside = group.abreast.split(index), column = group.size[0].split(index);
    int64_t from = 0, to = column * group.to[0];
    uint32_t along_run = column;
    UNROLLED for (int i = 1; i < LOOPS; i++) {
        const uint32_t at = group.size[i].split(index);
        from += at * group.from[i];
        to += at * group.to[i];
        along_run = i == group.run ? at : along_run;
    }
    const ListedMember member = reinterpret_cast<const ListedMember *>(
        list.bytes + list.members_at)[group.first_member + index * group.abreast.value + beside];
    // Spare columns repeat the nearest one of the piece itself.
    const int last_column = int(group.size[0].value) - group.spare - 1;
    from += max(0, min(int(column) - int(member.spare_before), last_column)) * group.from[0];

    const int bytes = number_bytes(Number(group.number));
    if (bytes == 8)
        move_run<uint64_t, ADDS>(group, member, from, to, along_run);
    else if (bytes == 4)
        move_run<uint32_t, ADDS>(group, member, from, to, along_run);
    else if (bytes == 2)
        move_run<uint16_t, ADDS>(group, member, from, to, along_run);
    else
        move_run<uint8_t, ADDS>(group, member, from, to, along_run);
}
