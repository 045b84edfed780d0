#include "device/groups.h"

#include <stdlib.h>
#include <string.h>

// A read that misses the cache costs more than a write.
static int64_t cost(Loop loop) {
    return 2 * llabs(loop.from) + llabs(loop.to);
}

static void nest_loops(Group *group) {
    const Piece *piece = group->first;
    const int64_t numbers = piece->value_bytes / number_bytes(piece->number);
    Loop all[LOOPS] = {{numbers, 1, 1},
                       {piece->variables, numbers * piece->from.variable_stride,
                        numbers * piece->to.variable_stride}};
    for (int axis = 0; axis < AXES; axis++)
        all[2 + axis] =
            (Loop){piece->size[axis] + (axis == AXIS_X ? group->spare : 0),
                   numbers * piece->from.stride[axis], numbers * piece->to.stride[axis]};
    int count = 0;
    for (int i = 0; i < LOOPS; i++) {
        const Loop next = all[i];
        group->loop[i] = (Loop){1, 1, 1};
        if (next.size == 1)
            continue;
        int at = count++;
        for (; at && cost(all[at - 1]) > cost(next); at--)
            all[at] = all[at - 1];
        all[at] = next;
    }
    Loop *last = group->loop;
    for (const Loop *next = all; next < all + count; next++)
        if (next->from == last->size * last->from && next->to == last->size * last->to)
            last->size *= next->size;
        else if (last->size == 1)
            *last = *next;
        else
            *++last = *next;
}

static bool same_strides(const View *a, const View *b) {
    return !memcmp(a->stride, b->stride, sizeof a->stride) &&
           a->variable_stride == b->variable_stride;
}

static bool alike(const Piece *a, const Piece *b) {
    return !memcmp(a->size, b->size, sizeof a->size) && same_strides(&a->from, &b->from) &&
           same_strides(&a->to, &b->to) && a->variables == b->variables &&
           a->value_bytes == b->value_bytes && a->number == b->number && a->negate == b->negate &&
           a->adds == b->adds && a->spare[0] + a->spare[1] == b->spare[0] + b->spare[1];
}

// Most pieces that are not alike already differ in this, which is quick to compare.
static uint32_t digest_of(const Piece *piece) {
    const int64_t *size = piece->size;
    return (uint32_t)(size[AXIS_X] + 1021 * size[AXIS_Y] + 1042441 * size[AXIS_Z] +
                      31 * (piece->from.stride[AXIS_Z] + piece->to.stride[AXIS_Z]));
}

typedef struct {
    const Piece *piece;
    uint32_t digest;
} Candidate;

// Messages have lower buffer numbers than arrays do.
static bool unpacks(const Group *group) {
    return group->first->from_buffer < group->first->to_buffer;
}

static uintptr_t place_in_array(const Group *group, const Member *member) {
    return (uintptr_t)(unpacks(group) ? member->to : member->from);
}

// Keeps the members in the order of their places.
static void add_member(Group *group, const Piece *piece, void *const buffers[]) {
    const int before = group->spare ? piece->spare[0] : 0;
    const int64_t to = piece->to.origin - before * piece->to.stride[AXIS_X];
    const Member member = {(char *)buffers[piece->from_buffer] +
                               piece->from.origin * piece->value_bytes,
                           (char *)buffers[piece->to_buffer] + to * piece->value_bytes, before};
    Member *at = &group->member[group->count++];
    for (; at > group->member && place_in_array(group, at - 1) > place_in_array(group, &member);
         at--)
        *at = at[-1];
    *at = member;
}

static int count_abreast(const Group *group) {
    const Loop rows = group->loop[group->loop[1].size > 1];
    const uintptr_t next_row =
        place_in_array(group, group->member) +
        (size_t)(llabs(unpacks(group) ? rows.to : rows.from) * number_bytes(group->first->number));
    int abreast = 1;
    while (abreast < group->count && place_in_array(group, &group->member[abreast]) < next_row)
        abreast++;
    return group->count % abreast ? 1 : abreast;
}

static void add_groups(Mover *mover, Candidate *left, int count, void *const buffers[]) {
    while (count) {
        Group group; // not zeroed: this is on every step's path
        const uint32_t digest = left->digest;
        group.first = left->piece;
        group.spare = mover->with_spare ? group.first->spare[0] + group.first->spare[1] : 0;
        group.count = 0;
        for (int i = 0; i < count; i++)
            if (group.count < MOST_MEMBERS &&
                (!i || (left[i].digest == digest && alike(left[i].piece, group.first))))
                add_member(&group, left[i].piece, buffers);
            else
                left[i - group.count] = left[i];
        count -= group.count;
        nest_loops(&group);
        group.abreast = count_abreast(&group);
        mover->add(mover, &group);
    }
}

void move_in_groups(Mover *mover, const Piece *pieces, int count, void *const buffers[]) {
    enum { AT_A_TIME = 2 * MOST_MEMBERS };
    Candidate chosen[AT_A_TIME];
    for (int turn = 0, last_turn = 0; turn <= last_turn; turn++) {
        for (const Piece *next = pieces; next < pieces + count;) {
            int found = 0;
            for (; next < pieces + count && found < AT_A_TIME; next++) {
                last_turn = (int)larger(last_turn, next->turn);
                if (next->turn == turn && box_cells(box_of_size(next->size)))
                    chosen[found++] = (Candidate){next, digest_of(next)};
            }
            add_groups(mover, chosen, found, buffers);
        }
        mover->launch(mover);
    }
}
