// What the lesson's programs share: error checks, a rank's box, and the kernels' launchers.
#pragma once

#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition, why)                                                                      \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, why);                               \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

#define CUDA(call)                                                                                 \
    do {                                                                                           \
        cudaError_t cuda_status = (call);                                                          \
        CHECK(cuda_status == cudaSuccess, cudaGetErrorString(cuda_status));                        \
    } while (0)

#define MPI(call) CHECK((call) == MPI_SUCCESS, #call " failed")

// Faces 0 to 5 are low x, high x, low y, high y, low z and high z. Face f lies opposite f ^ 1.
enum { FACES = 6 };

// The first steps load the kernels and connect the ranks, so they are not timed.
enum { WARMUP = 3 };

// Rounding stays well below this, and one stale ghost does not.
#define TOLERANCE 1e-11

// A rank owns edge^3 cells of a periodic grid. Its field has a layer of ghosts around them.
typedef struct {
    int edge;
    int steps;
    int work;     // the bulk kernel does everything this many times, as a heavier one would
    int ranks[3]; // along x, y and z
    int place[3]; // this rank's position among them
} Box;

static inline int argument(int argc, char **argv, int index, int otherwise, int least, int most) {
    if (index >= argc)
        return otherwise;
    char *end;
    long value = strtol(argv[index], &end, 10);
    if (*end || value < least || value > most) {
        fprintf(stderr, "usage: %s [EDGE [STEPS [WORK]]]: '%s' is not a number from %d to %d\n",
                argv[0], argv[index], least, most);
        exit(2);
    }
    return (int)value;
}

static inline Box box_from_arguments(int argc, char **argv) {
    CHECK(argc <= 4, "the only arguments are EDGE, STEPS and WORK");
    Box box = {argument(argc, argv, 1, 384, 4, 2048),
               argument(argc, argv, 2, 100, WARMUP + 1, 10000),
               argument(argc, argv, 3, 8, 1, 100),
               {0, 0, 0},
               {0, 0, 0}};
    return box;
}

static inline size_t field_bytes(Box box) {
    return sizeof(double) * (box.edge + 2) * (box.edge + 2) * (box.edge + 2);
}

#ifdef __cplusplus
extern "C" {
#endif

// Each launcher queues one kernel on `stream` and returns at once. Pointers are to device memory.
// `faces` holds the six faces one after another, edge^2 cells each.

// Writes the starting values into all of u, ghosts included.
void launch_fill(Box box, double *u, cudaStream_t stream);

// Reads u and its ghosts, and writes the new value of every owned cell into next.
void launch_bulk(Box box, const double *u, double *next, cudaStream_t stream);

// Reads u and its ghosts, and writes the new values of the six faces into `faces`.
void launch_pack(Box box, const double *u, double *faces, cudaStream_t stream);

// Reads `faces`, and writes each into the ghosts of next on that side.
void launch_unpack(Box box, const double *faces, double *next, cudaStream_t stream);

// How far u's owned cells are from the exact answer. It runs on the default stream, and waits.
double largest_error(Box box, const double *u);

#ifdef __cplusplus
}
#endif
