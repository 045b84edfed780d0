#include "device/loops.h"

#include <stdlib.h>

// A read that misses the cache costs more than a write.
static int64_t cost(Loop loop) {
    return 2 * llabs(loop.from) + llabs(loop.to);
}

Loops piece_loops(const Piece *piece) {
    const int64_t numbers = piece->value_bytes / number_bytes(piece->number);
    Loop all[LOOPS] = {{numbers, 1, 1},
                       {piece->variables, numbers * piece->from.variable_stride,
                        numbers * piece->to.variable_stride}};
    for (int axis = 0; axis < AXES; axis++)
        all[2 + axis] = (Loop){piece->size[axis], numbers * piece->from.stride[axis],
                               numbers * piece->to.stride[axis]};
    int count = 0;
    for (int i = 0; i < LOOPS; i++) {
        const Loop next = all[i];
        if (next.size == 1)
            continue;
        int at = count++;
        for (; at && cost(all[at - 1]) > cost(next); at--)
            all[at] = all[at - 1];
        all[at] = next;
    }

    Loops loops;
    for (int i = 0; i < LOOPS; i++)
        loops.loop[i] = (Loop){1, 1, 1};
    Loop *last = loops.loop;
    for (const Loop *next = all; next < all + count; next++)
        if (next->from == last->size * last->from && next->to == last->size * last->to)
            last->size *= next->size;
        else if (last->size == 1)
            *last = *next;
        else
            *++last = *next;
    return loops;
}

int pieces_turns(const Piece *pieces, int count) {
    int64_t turns = 0;
    for (const Piece *piece = pieces; piece < pieces + count; piece++)
        turns = larger(turns, piece->turn + 1);
    return (int)turns;
}
