// The computing that an exchange overlaps, and how the two lanes divide it. Needs no MPI.
#pragma once

#include "halo/faces.h"
#include "halo/settings.h"
#include "halo/tiles.h"

// Advances disjoint boxes of every variable by `steps` steps in one pass over memory.
// Reads `from` up to steps x radius cells around the boxes (x ghosts from the edge store on their
// side, if the layout has edge stores). Writes exactly the boxes' cells of `to`, in every store
// that holds them. With edge stores `steps` is 1, the one box is the owned box, and the padding of
// its rows may be written too. A sweep may read the cells of `to` that it writes.
typedef struct {
    const Layout *layout;
    int steps;
    int extra_runs; // does it all again this many times, as part of the same launch
    int box_count;
    Box box[BOX_MAX_PARTS];
    const Piece *faces;   // if set, FACES copies to make as well, as far as they lie in the boxes
    void *const *buffers; // that those name
    // If set, Sums to add to: `from` . `to` for an iterative equation, and else the largest |`to`|.
    void *sums;
} Sweep;

// An equation's kernels, or those of the library's caller. They queue their work on a lane.
typedef struct Kernels Kernels;
struct Kernels {
    void (*sweep)(Kernels *kernels, Lane lane, const Sweep *sweep, const void *from, void *to);
    // Whether one pass takes this many steps in whole tiles. If so, sets the thinnest box that
    // wastes no work. If not, sweep() gets one step at a time.
    bool (*tiles)(Kernels *kernels, int steps, int64_t thickness[AXES]);
    bool fixed_tiles;  // along x and y, a thinner box takes as long as that one
    bool stores_faces; // whether sweep() takes `faces`, for a single step
    // Only with edge stores: as Device.move, but stores each cell's next value.
    void (*compute_faces)(Kernels *kernels, Lane lane, const Piece *pieces, int count,
                          void *const buffers[]);
    // For schedule = resident. All zero where there is no such kernel.
    TileLimits tile_limits;
    void (*run_resident)(Kernels *kernels, Lane lane, const Layout *layout,
                         const ResidentSteps *steps, const void *from, void *to);
};

// The steps between two exchanges, as passes that alternate between the two time levels.
typedef struct {
    int count;
    bool stores_faces;
    Box whole[MAX_FUSE]; // which these two divide
    Sweep boundary[MAX_FUSE], bulk[MAX_FUSE];
} Passes;

// `thickness` is from Kernels.tiles, for a single pass; NULL for a pass per step.
Passes plan_passes(const HaloPlan *plan, int radius, int steps, const int64_t *thickness);

// A single pass for Kernels.fixed_tiles. The boundary lane takes the tiles that touch a sending
// face, which in a small box are all of them.
Passes plan_tiled_pass(const HaloPlan *plan, int steps, const int64_t thickness[AXES]);

// The same cells, but with each pass as one box on the boundary lane.
Passes passes_in_one_piece(Passes passes);
