// The CPU's kernels. Each does a small amount of work on the calling thread.
#pragma once

#include "cpu/runtime/team.h"
#include "device/device.h"

enum { CACHE_LINE = 64 };

typedef enum { SIMD_PORTABLE, SIMD_AVX2, SIMD_AVX512, SIMD_KINDS } Simd;

// The widest that this processor runs, or the one that HALOAPP_SIMD names.
bool simd_choose(Simd *simd, Error *error);
bool simd_available(Simd simd);
const char *simd_name(Simd simd);

// One box of a sweep.
typedef struct {
    double alpha;
    int steps;
    bool streams; // the result goes past the caches
    Layout layout;
    const void *from;
    void *to;
} SweepArguments;

enum { TILE_ROW_BYTES = 16384 }; // the most

// A column of cells, which a thread climbs plane by plane.
typedef struct {
    Box box;
    int variable;
    bool continues; // the last call with this scratch ended just below this box
    void *scratch;  // SCRATCH_BYTES, for a fused sweep
} Tile;

// The wider stencils are limited by arithmetic, not memory, so fusing them could gain nothing.
static inline bool stencil_fuses(Stencil stencil) {
    return stencil == STENCIL_STAR7;
}

// Fusion keeps two planes of each time level between the first and the last. A row of them has two
// lines of margin a side, and one more: an odd count spreads the rows over the cache's sets.
enum {
    FUSED_ROW_BYTES = 4096, // the largest fused tile
    FUSED_ROWS = 64,
    SCRATCH_PLANES = 2,
    SCRATCH_ROW_BYTES = FUSED_ROW_BYTES + 5 * CACHE_LINE,
    SCRATCH_BYTES =
        (FUSED_ROWS + 2 * MAX_FUSE) * (MAX_FUSE - 1) * SCRATCH_PLANES * SCRATCH_ROW_BYTES,
};

// One piece of a move, with its axes reordered so that the first is the one to loop along.
typedef struct {
    double alpha;
    Piece piece;
    int64_t neighbour[AXES]; // the strides of `from` in the original order, for the stencil
    const void *from;
    void *to;
} MoveArguments;

typedef struct {
    void (*sweep)(const SweepArguments *sweep, const Tile *tile);
    void (*move)(const MoveArguments *move, Box box, int variable);
    void (*stream)(void *to, const void *from, size_t bytes); // memcpy past the caches
} Kernels;

extern const Kernels kernels_double[SIMD_KINDS][STENCIL_COUNT];
extern const Kernels kernels_single[SIMD_KINDS][STENCIL_COUNT];
