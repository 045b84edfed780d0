// How the boxes of a sweep are cut into the blocks of one launch. A block marches a tile of columns
// and rows through some planes.
#pragma once

#include "cuda/sweeps/kernels.h"

struct TiledBox {
    int low[AXES], high[AXES];
    int columns, rows, planes; // of a block
    unsigned first_block, tiles_x, band_tiles_y, layers;
};

struct Blocks {
    int box_count;
    unsigned count; // for each variable
    TiledBox box[BOX_MAX_PARTS];

    DEVICE_FUNCTION const TiledBox &own_box() const {
        int part = 0;
        while (part + 1 < box_count && blockIdx.x >= box[part + 1].first_block)
            part++;
        return box[part];
    }
};

// This block's first cell. Blocks go through the box in bands of rows, each from bottom to top. The
// last band may reach beyond the box.
template <typename P> DEVICE_FUNCTION int3 block_corner(const TiledBox &box) {
    const unsigned tile = blockIdx.x - box.first_block, row = tile / box.tiles_x;
    const unsigned layer = row / box.band_tiles_y, band = layer / box.layers;
    return {(box.low[AXIS_X] & -P::width) + int(tile - row * box.tiles_x) * box.columns,
            box.low[AXIS_Y] + int(row + (band - layer) * box.band_tiles_y) * box.rows,
            box.low[AXIS_Z] + int(layer - band * box.layers) * box.planes};
}

// The boxes as tiles, before their height is chosen.
struct Tiles {
    Blocks blocks;
    int64_t count, planes; // over all variables, and the sum of their heights
};

// `size_for` takes a box's width in vectors, and gives the columns and rows of its tiles.
template <typename P, typename Size> Tiles tiles_of(const Sweep *sweep, Size size_for) {
    Tiles tiles = {{sweep->box_count}};
    for (int i = 0; i < sweep->box_count; i++) {
        const Box &cells = sweep->box[i];
        TiledBox &box = tiles.blocks.box[i];
        for (int axis = 0; axis < AXES; axis++) {
            box.low[axis] = (int)cells.low[axis];
            box.high[axis] = (int)cells.high[axis];
        }
        const int64_t columns = box.high[AXIS_X] - (box.low[AXIS_X] & -P::width);
        const int2 size = size_for(divide_up(columns, P::width));
        box.columns = size.x;
        box.rows = size.y;
        box.tiles_x = (unsigned)divide_up(columns, box.columns);
        box.band_tiles_y = (unsigned)divide_up(box_size(cells, AXIS_Y), box.rows);
        const int64_t count = (int64_t)box.tiles_x * box.band_tiles_y * sweep->layout->variables;
        tiles.count += count;
        tiles.planes += count * box_size(cells, AXIS_Z);
    }
    return tiles;
}

// Blocks of at most that many planes. One plane of a band has at most `band_kib`, so that the
// planes which two blocks share are still in L2 when the second one wants them.
template <typename P> Blocks blocks_of(const Tiles &tiles, int planes, int band_kib) {
    Blocks blocks = tiles.blocks;
    for (TiledBox *box = blocks.box; box < blocks.box + blocks.box_count; box++) {
        const int64_t height = box->high[AXIS_Z] - box->low[AXIS_Z], tiles_y = box->band_tiles_y;
        const int64_t row_bytes = (box->high[AXIS_X] - box->low[AXIS_X]) * (16L / P::width);
        const int64_t bands =
            divide_up(tiles_y, larger(1, band_kib * 1024L / (row_bytes * box->rows)));
        box->band_tiles_y = (unsigned)divide_up(tiles_y, bands);
        box->layers = (unsigned)divide_up(height, planes);
        box->planes = (int)divide_up(height, box->layers);
        box->first_block = blocks.count;
        blocks.count =
            grid_blocks(blocks.count + bands * box->band_tiles_y * box->tiles_x * box->layers);
    }
    return blocks;
}

// The extra runs are further blocks of the same launch.
inline dim3 grid_of(const Blocks &blocks, const Sweep *sweep) {
    return {blocks.count, (unsigned)sweep->layout->variables, 1U + sweep->extra_runs};
}
