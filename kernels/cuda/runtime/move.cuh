// Works through a list of pieces in one launch. The pack, the unpack and the walls copy each cell;
// an equation's boundary kernel computes it.
#pragma once

#include "cuda/runtime/check.h"

// The list travels in the kernel's arguments, which hold 4 KiB.
enum { THREAD_BITS = 8, TILE_BITS = 9, MAX_PIECES = 28 };
enum { THREADS = 1 << THREAD_BITS, CELLS_PER_THREAD = 1 << (TILE_BITS - THREAD_BITS) };

template <typename real> struct TiledPiece {
    const real *from;
    real *to;
    int64_t from_stride[AXES], to_stride[AXES], from_variable, to_variable;
    int size[AXES];
    unsigned tiles_x, tiles_y;
    // A cell's number in its tile has `bits` bits for each axis, from bit `shift` up.
    uint8_t bits[AXES], shift[AXES];
    bool negate;
};

template <typename real> struct MoveArguments {
    real scale; // for a kernel that computes
    unsigned end_block[MAX_PIECES];
    TiledPiece<real> piece[MAX_PIECES];
};

// An unsigned type holds a number's bits. Arithmetic could change those of a NaN.
template <typename real> DEVICE_FUNCTION real negated(real value) {
    if constexpr (std::is_unsigned_v<real>)
        return value ^ real(1) << (8 * sizeof value - 1);
    else
        return -value;
}

template <typename real, typename Read>
DEVICE_FUNCTION void move_tile(const MoveArguments<real> &job, Read read) {
    int index = 0;
    while (blockIdx.x >= job.end_block[index])
        index++;
    const TiledPiece<real> &piece = job.piece[index];
    const unsigned block = blockIdx.x - (index ? job.end_block[index - 1] : 0);
    const unsigned tile_row = block / piece.tiles_x;
    const unsigned tile[AXES] = {block % piece.tiles_x, tile_row % piece.tiles_y,
                                 tile_row / piece.tiles_y};

    // All reads come before the first store, so that they are in flight together.
    real value[CELLS_PER_THREAD];
    real *target[CELLS_PER_THREAD];
    UNROLLED for (int i = 0; i < CELLS_PER_THREAD; i++) {
        const real *from = piece.from + blockIdx.y * piece.from_variable;
        real *to = piece.to + blockIdx.y * piece.to_variable;
        bool inside = true;
        UNROLLED for (int axis = 0; axis < AXES; axis++) {
            const unsigned within = (threadIdx.x + i * THREADS) >> piece.shift[axis];
            const int at = int(tile[axis] << piece.bits[axis] | within % (1U << piece.bits[axis]));
            inside &= at < piece.size[axis];
            from += at * piece.from_stride[axis];
            to += at * piece.to_stride[axis];
        }
        target[i] = inside ? to : nullptr;
        value[i] = inside ? read(from, piece.from_stride) : 0;
    }
    UNROLLED for (int i = 0; i < CELLS_PER_THREAD; i++) {
        if (target[i])
            *target[i] = piece.negate ? negated(value[i]) : value[i];
    }
}

// Threads run along the axis that is contiguous in memory. Past two warps' length, a tile grows
// along the other axes where it can, so that the stencil's reads overlap.
template <typename real> void shape_tile(TiledPiece<real> &piece) {
    const int inner = piece.from_stride[AXIS_X] == 1 ? AXIS_X : AXIS_Y;
    const int outer = AXIS_X + AXIS_Y - inner;
    const auto can_grow = [&](int axis) { return 1 << piece.bits[axis] < piece.size[axis]; };
    for (int bit = 0; bit < TILE_BITS; bit++) {
        int axis = inner;
        if (piece.bits[inner] >= 6 || !can_grow(inner)) {
            if (can_grow(outer) && (piece.bits[outer] <= piece.bits[AXIS_Z] || !can_grow(AXIS_Z)))
                axis = outer;
            else if (can_grow(AXIS_Z) || !can_grow(inner))
                axis = AXIS_Z;
        }
        piece.bits[axis]++;
    }
    piece.shift[outer] = piece.bits[inner];
    piece.shift[AXIS_Z] = piece.bits[inner] + piece.bits[outer];
}

// Returns the number of tiles.
template <typename real>
int64_t tile_piece(TiledPiece<real> &tiled, const Piece &piece, void *const *buffers) {
    tiled = {};
    tiled.from = static_cast<const real *>(buffers[piece.from_buffer]) + piece.from.origin;
    tiled.to = static_cast<real *>(buffers[piece.to_buffer]) + piece.to.origin;
    tiled.from_variable = piece.from.variable_stride;
    tiled.to_variable = piece.to.variable_stride;
    tiled.negate = piece.negate;
    for (int axis = 0; axis < AXES; axis++) {
        tiled.from_stride[axis] = piece.from.stride[axis];
        tiled.to_stride[axis] = piece.to.stride[axis];
        tiled.size[axis] = (int)piece.size[axis];
    }
    shape_tile(tiled);
    const auto tiles = [&](int axis) { return divide_up(piece.size[axis], 1 << tiled.bits[axis]); };
    tiled.tiles_x = (unsigned)tiles(AXIS_X);
    tiled.tiles_y = (unsigned)tiles(AXIS_Y);
    return tiles(AXIS_X) * tiles(AXIS_Y) * tiles(AXIS_Z);
}

// All pieces have the same variables and type of value.
template <typename real>
void launch_pieces(void (*kernel)(MoveArguments<real>), const char *name, cudaStream_t stream,
                   const Piece *pieces, int count, void *const *buffers, double scale) {
    for (int first = 0; first < count; first += MAX_PIECES) {
        MoveArguments<real> job;
        job.scale = (real)scale;
        int64_t blocks = 0;
        for (int i = 0; i < smaller(count - first, MAX_PIECES); i++) {
            blocks += tile_piece(job.piece[i], pieces[first + i], buffers);
            job.end_block[i] = grid_blocks(blocks);
        }
        launch(name, kernel, dim3(grid_blocks(blocks), pieces->variables), THREADS, stream, job);
    }
}
