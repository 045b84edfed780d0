// The CPU's kernels. Each does a small amount of work on the calling thread.
#pragma once

#include "backend.h"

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

// A column of cells, which a thread climbs plane by plane.
typedef struct {
    Box box;
    int variable;
    bool continues; // the last call with this scratch ended just below this box
    void *scratch;  // tile_scratch_bytes(), for a fused sweep
} Tile;

// Fusion keeps two planes of each time level between the first and the last. They are wider than
// the tile by a margin of rows, and by these cache lines.
enum { SCRATCH_PLANES = 2, SCRATCH_EXTRA_LINES = 4 };

static inline int64_t tile_scratch_bytes(int64_t row_bytes, int64_t rows, int64_t steps) {
    const int64_t row = row_bytes + (int64_t)SCRATCH_EXTRA_LINES * CACHE_LINE;
    return SCRATCH_PLANES * (steps - 1) * (rows + 2 * (steps - 1)) * row;
}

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
