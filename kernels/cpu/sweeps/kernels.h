// The CPU's kernels for a problem. Each does a small amount of work on the calling thread.
#pragma once

#include "cpu/runtime/lanes.h"
#include "cpu/runtime/simd.h"
#include "cpu/runtime/team.h"
#include "physics/kernels.h"

// Planes that are computed together are each other's neighbours, so fewer lines come from the L2
// cache. The rows of a wide stencil or a fused sweep fill the L1 cache without that.
enum { MAX_PLANES = 2 };

static inline int planes_at_once(int radius, int steps) {
    return radius == 1 && steps == 1 ? MAX_PLANES : 1;
}

// One box of a sweep.
typedef struct {
    double scale;
    int radius, steps;
    bool streaming; // the result goes past the caches
    Layout layout;
    const void *from;
    void *to;
    Weights weights;
    Sums *sums;
} SweepArguments;

// A column of cells, which a thread works through plane by plane.
typedef struct {
    Box box;
    int variable;
    bool continues; // the last call with this scratch ended just below this box
    void *scratch;  // SCRATCH_BYTES, for a fused sweep
} Tile;

// The wider stencils are limited by arithmetic, not memory, so fusing them could gain nothing.
static inline bool scheme_fuses(Scheme scheme) {
    return equation_stepping(scheme.equation) == FIRST_ORDER &&
           stencil_spec(scheme.stencil).shape == SHAPE_STAR && stencil_radius(scheme.stencil) == 1;
}

// A fused tile keeps two planes of each intermediate time level in scratch. A scratch row has two
// cache lines of margin on each side, and a fifth line so that rows fall in different cache sets.
enum {
    FUSED_ROW_BYTES = 4096, // the largest fused tile
    FUSED_ROWS = 64,
    SCRATCH_PLANES = 2,
    SCRATCH_ROW_BYTES = FUSED_ROW_BYTES + 5 * CACHE_LINE,
    SCRATCH_BYTES =
        (FUSED_ROWS + 2 * MAX_FUSE) * (MAX_FUSE - 1) * SCRATCH_PLANES * SCRATCH_ROW_BYTES,
};

typedef struct {
    void (*sweep)(const SweepArguments *sweep, const Tile *tile);
    RunKernel *face;
} Compiled;

extern const Compiled compiled_double[EQUATION_COUNT][STENCIL_COUNT][SIMD_KINDS];
extern const Compiled compiled_single[EQUATION_COUNT][STENCIL_COUNT][SIMD_KINDS];

typedef struct {
    void (*pass)(const VectorJob *job, Range rows);
    // Of a tile that was just swept, and is still in the cache.
    void (*dot)(const SweepArguments *sweep, const Tile *tile);
    void (*largest)(const SweepArguments *sweep, const Tile *tile);
} VectorKernels;

extern const VectorKernels vectors_double[SIMD_KINDS], vectors_single[SIMD_KINDS];

static inline const VectorKernels *vector_kernels(Precision precision) {
    return &(precision == PRECISION_SINGLE ? vectors_single : vectors_double)[simd_chosen()];
}

// As in physics/kernels.h.
void cpu_vectors(ProblemKernels *kernels, const VectorJob *job);
void cpu_combine(ProblemKernels *kernels, Lane lane, const CombineJob *job);
FieldStats cpu_visit(ProblemKernels *kernels, const Layout *layout, void *field,
                     const Formula *formula, bool fills);
