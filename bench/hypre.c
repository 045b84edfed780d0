// hypre's conjugate gradients with one PFMG cycle, on the problem of `equation=poisson shift=0
// boundary=dirichlet tolerance=1e-8` with random data. Its argument is the cube's edge.
#include <HYPRE_struct_ls.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) check(!(call), #call)

enum { AXES = 3, ENTRIES = 4 }; // the matrix is symmetric: a cell, and its three lower neighbours

typedef struct {
    int edge, low[AXES], high[AXES];
    size_t cells;
    HYPRE_StructGrid grid;
} Slab;

static void check(int ok, const char *what) {
    if (ok)
        return;
    fprintf(stderr, "hypre: %s failed\n", what);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

// A wall's ghost is minus the cell beside it, which adds 1 to the diagonal.
static HYPRE_StructMatrix laplacian(Slab *slab) {
    int offsets[ENTRIES][AXES] = {{0, 0, 0}, {-1, 0, 0}, {0, -1, 0}, {0, 0, -1}};
    int entries[ENTRIES] = {0, 1, 2, 3};
    double *values = malloc(ENTRIES * slab->cells * sizeof *values);
    check(values != NULL, "malloc");
    const size_t edge = (size_t)slab->edge;
    for (size_t i = 0; i < slab->cells; i++) {
        const size_t cell[AXES] = {i % edge, i / edge % edge,
                                   i / edge / edge + (size_t)slab->low[2]};
        double *row = values + ENTRIES * i;
        row[0] = 2 * AXES;
        for (int axis = 0; axis < AXES; axis++) {
            row[0] += (cell[axis] == 0) + (cell[axis] == edge - 1);
            row[1 + axis] = cell[axis] ? -1 : 0;
        }
    }
    HYPRE_StructStencil stencil = NULL;
    HYPRE_StructMatrix matrix = NULL;
    CHECK(HYPRE_StructStencilCreate(AXES, ENTRIES, &stencil));
    for (int entry = 0; entry < ENTRIES; entry++)
        CHECK(HYPRE_StructStencilSetElement(stencil, entry, offsets[entry]));
    CHECK(HYPRE_StructMatrixCreate(MPI_COMM_WORLD, slab->grid, stencil, &matrix));
    CHECK(HYPRE_StructMatrixSetSymmetric(matrix, 1));
    CHECK(HYPRE_StructMatrixInitialize(matrix));
    CHECK(HYPRE_StructMatrixSetBoxValues(matrix, slab->low, slab->high, ENTRIES, entries, values));
    CHECK(HYPRE_StructMatrixAssemble(matrix));
    free(values);
    return matrix;
}

// Random values between 0 and `most`.
static HYPRE_StructVector vector_of(Slab *slab, double most) {
    double *values = malloc(slab->cells * sizeof *values);
    check(values != NULL, "malloc");
    for (size_t i = 0; i < slab->cells; i++)
        values[i] = most > 0 ? most * drand48() : 0;
    HYPRE_StructVector vector = NULL;
    CHECK(HYPRE_StructVectorCreate(MPI_COMM_WORLD, slab->grid, &vector));
    CHECK(HYPRE_StructVectorInitialize(vector));
    CHECK(HYPRE_StructVectorSetBoxValues(vector, slab->low, slab->high, values));
    CHECK(HYPRE_StructVectorAssemble(vector));
    free(values);
    return vector;
}

// The fastest of five settings that were tried.
static HYPRE_StructSolver one_cycle(void) {
    enum { RED_BLACK = 2, SEVEN_POINTS = 1 };
    HYPRE_StructSolver cycle = NULL;
    CHECK(HYPRE_StructPFMGCreate(MPI_COMM_WORLD, &cycle));
    CHECK(HYPRE_StructPFMGSetMaxIter(cycle, 1));
    CHECK(HYPRE_StructPFMGSetTol(cycle, 0));
    CHECK(HYPRE_StructPFMGSetZeroGuess(cycle));
    CHECK(HYPRE_StructPFMGSetRelaxType(cycle, RED_BLACK));
    CHECK(HYPRE_StructPFMGSetRAPType(cycle, SEVEN_POINTS));
    CHECK(HYPRE_StructPFMGSetSkipRelax(cycle, 1));
    return cycle;
}

int main(int argc, char **argv) {
    int rank = 0, ranks = 1, iterations = 0;
    CHECK(MPI_Init(&argc, &argv));
    CHECK(HYPRE_Init());
    CHECK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    CHECK(MPI_Comm_size(MPI_COMM_WORLD, &ranks));
    const long asked = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    check(asked >= ranks && asked <= 1024, "reading an edge, from the rank count to 1024,");
    const int edge = (int)asked;
    Slab slab = {edge,
                 {0, 0, edge * rank / ranks},
                 .high = {edge - 1, edge - 1, edge * (rank + 1) / ranks - 1}};
    slab.cells = (size_t)edge * (size_t)edge * (size_t)(slab.high[2] - slab.low[2] + 1);
    CHECK(HYPRE_StructGridCreate(MPI_COMM_WORLD, AXES, &slab.grid));
    CHECK(HYPRE_StructGridSetExtents(slab.grid, slab.low, slab.high));
    CHECK(HYPRE_StructGridAssemble(slab.grid));
    srand48(rank + 1);
    HYPRE_StructMatrix matrix = laplacian(&slab);
    HYPRE_StructVector f = vector_of(&slab, 1), u = vector_of(&slab, 0);

    HYPRE_StructSolver cg = NULL;
    CHECK(HYPRE_StructPCGCreate(MPI_COMM_WORLD, &cg));
    CHECK(HYPRE_StructPCGSetTol(cg, 1e-8));
    CHECK(HYPRE_StructPCGSetTwoNorm(cg, 1));
    CHECK(HYPRE_StructPCGSetPrecond(cg, HYPRE_StructPFMGSolve, HYPRE_StructPFMGSetup, one_cycle()));
    CHECK(HYPRE_StructPCGSetup(cg, matrix, f, u));
    const double start = MPI_Wtime();
    CHECK(HYPRE_StructPCGSolve(cg, matrix, f, u));
    const double seconds = MPI_Wtime() - start;
    CHECK(HYPRE_StructPCGGetNumIterations(cg, &iterations));
    if (rank == 0)
        printf("{\"step\": %d, \"seconds_per_step\": %.9g}\n", iterations, seconds / iterations);
    return MPI_Finalize();
}
