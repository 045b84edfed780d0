// How the boundary kernel works through a list of pieces in one launch, to compute their cells.
#pragma once

#include "cuda/sweeps/sign.cuh"

#include <algorithm>
#include <climits>

// The list travels in the kernel's arguments, which hold 4 KiB.
enum { THREAD_BITS = 7, THREADS = 1 << THREAD_BITS, MAX_PIECES = 34 };

// A thread takes this many cells along y or z. They share its index arithmetic, and a stencil's
// loads.
enum { RUN = 4 };

template <typename real> struct TiledPiece {
    const real *from;
    real *to;
    int64_t from_stride[AXES], to_stride[AXES], from_variable, to_variable;
    int size[AXES];
    unsigned tiles_x, tiles_y;
    // A thread's number has `bits` bits for each axis, from bit `shift` up.
    uint8_t bits[AXES], shift[AXES];
    uint8_t run_axis;
    bool negate;
};

template <typename real> struct FacesJob {
    real scale;
    unsigned end_block[MAX_PIECES];
    TiledPiece<real> piece[MAX_PIECES];
};

static_assert(sizeof(FacesJob<double>) <= 4096);

// Calls the action with `count`, from 1 to MOST, as a constant.
template <int MOST, typename Action> DEVICE_FUNCTION void with_constant(int count, Action action) {
    if (count == MOST)
        action(std::integral_constant<int, MOST>());
    else if constexpr (MOST > 1)
        with_constant<MOST - 1>(count, action);
}

// A LIGHT kernel has few loads to share along z.
template <bool LIGHT, typename real, typename Read>
DEVICE_FUNCTION void compute_tile(const FacesJob<real> &job, Read read) {
    int index = 0; // of this block's piece, by binary search
    UNROLLED for (int step = 32; step; step /= 2) {
        if (index + step < MAX_PIECES && blockIdx.x >= job.end_block[index + step - 1])
            index += step;
    }
    const unsigned block = blockIdx.x - (index ? job.end_block[index - 1] : 0);
    const TiledPiece<real> &piece = job.piece[index];
    const unsigned tile_row = block / piece.tiles_x;
    const unsigned tile[AXES] = {block % piece.tiles_x, tile_row % piece.tiles_y,
                                 tile_row / piece.tiles_y};

    const int run_axis = LIGHT ? piece.run_axis : AXIS_Z;
    const real *from = piece.from + blockIdx.y * piece.from_variable;
    real *to = piece.to + blockIdx.y * piece.to_variable;
    int left = 0;
    UNROLLED for (int axis = 0; axis < AXES; axis++) {
        const unsigned within = (threadIdx.x >> piece.shift[axis]) % (1U << piece.bits[axis]);
        const int at = int(tile[axis] << piece.bits[axis] | within) * (axis == run_axis ? RUN : 1);
        if (at >= piece.size[axis])
            return;
        if (axis == run_axis)
            left = piece.size[axis] - at;
        from += at * piece.from_stride[axis];
        to += at * piece.to_stride[axis];
    }

    // All reads come before the first store, so that they are in flight together.
    with_constant<RUN>(min(left, RUN), [&](auto count) {
        constexpr int cells = decltype(count)::value;
        real value[cells];
        UNROLLED for (int i = 0; i < cells; i++) {
            value[i] = read(from + i * piece.from_stride[run_axis], piece.from_stride);
        }
        UNROLLED for (int i = 0; i < cells; i++) {
            to[i * piece.to_stride[run_axis]] = flip_sign(value[i], piece.negate);
        }
    });
}

template <typename real> int64_t tile_cells(const TiledPiece<real> &piece, int axis) {
    return (axis == piece.run_axis ? RUN : 1) << piece.bits[axis];
}

// Threads run along the axis that is contiguous in memory. Past two warps' length, a tile grows
// along the other axes where it can, so that the stencil's reads overlap.
template <typename real> void shape_tile(TiledPiece<real> &piece, bool light) {
    const int inner = piece.from_stride[AXIS_X] == 1 ? AXIS_X : AXIS_Y;
    const int outer = AXIS_X + AXIS_Y - inner;
    piece.run_axis = light && inner == AXIS_X && piece.size[AXIS_Z] <= RUN / 2 ? AXIS_Y : AXIS_Z;
    const auto can_grow = [&](int axis) { return tile_cells(piece, axis) < piece.size[axis]; };
    for (int bit = 0; bit < THREAD_BITS; bit++) {
        int axis = inner;
        if (piece.bits[inner] >= 6 || !can_grow(inner)) {
            if (can_grow(outer) &&
                (tile_cells(piece, outer) <= tile_cells(piece, AXIS_Z) || !can_grow(AXIS_Z)))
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
int64_t tile_piece(TiledPiece<real> &tiled, const Piece &piece, void *const *buffers, bool light) {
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
    shape_tile(tiled, light);
    const auto tiles = [&](int axis) {
        return divide_up(tiled.size[axis], tile_cells(tiled, axis));
    };
    tiled.tiles_x = (unsigned)tiles(AXIS_X);
    tiled.tiles_y = (unsigned)tiles(AXIS_Y);
    return tiles(AXIS_X) * tiles(AXIS_Y) * tiles(AXIS_Z);
}

// All pieces have the same variables and type of value.
template <bool LIGHT, typename real>
void launch_pieces(void (*kernel)(FacesJob<real>), cudaStream_t stream, const Piece *pieces,
                   int count, void *const *buffers, double scale) {
    for (int first = 0; first < count; first += MAX_PIECES) {
        FacesJob<real> job;
        job.scale = (real)scale;
        std::fill_n(job.end_block, MAX_PIECES, UINT_MAX);
        int64_t blocks = 0;
        for (int i = 0; i < smaller(count - first, MAX_PIECES); i++) {
            blocks += tile_piece(job.piece[i], pieces[first + i], buffers, LIGHT);
            job.end_block[i] = grid_blocks(blocks);
        }
        launch("launching boundary_kernel", kernel, dim3(grid_blocks(blocks), pieces->variables),
               THREADS, stream, job);
    }
}
