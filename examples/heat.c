// Heat in a periodic box, with the halo exchange overlapped.
//     mpicc heat.c $(pkg-config --cflags --libs halo) && mpirun -np 8 ./a.out
#include <halo.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) ((call) ? (fprintf(stderr, "%s\n", halo_error()), exit(1)) : (void)0)
#define FOR_EACH_CELL(low, high)                                                                   \
    for (int64_t z = (low)[2]; z < (high)[2]; z++)                                                 \
        for (int64_t y = (low)[1]; y < (high)[1]; y++)                                             \
            for (int64_t x = (low)[0]; x < (high)[0]; x++)

static int64_t dy, dz; // the arrays' strides
static double *u[2];   // two time levels, each pointing at its first owned cell

static void diffuse(const HaloBox *box, void *stream, void *level) {
    (void)stream;
    const double *from = u[1 - *(int *)level];
    double *to = u[*(int *)level];
    FOR_EACH_CELL(box->low, box->high) {
        const double *c = from + x + y * dy + z * dz;
        to[c - from] = (c[-1] + c[1] + c[-dy] + c[dy] + c[-dz] + c[dz] + c[0] + c[0]) / 8;
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    Halo *halo;
    HaloSet *set[2];
    const HaloOptions options = {.size = sizeof options, .grid = {48, 40, 36}, .depth = {1, 1, 1}};
    CHECK(halo_create(MPI_COMM_WORLD, &options, &halo));

    const HaloBox own = halo_owned(halo);
    const int64_t *at = own.low, zero[3] = {0};
    const int64_t n[3] = {own.high[0] - at[0], own.high[1] - at[1], own.high[2] - at[2]};
    dy = n[0] + 2, dz = dy * (n[1] + 2);
    for (int level = 0; level < 2; level++) {
        const HaloArray array = {.data = calloc(dz * (n[2] + 2), 8), .value_bytes = 8};
        CHECK(halo_bind(halo, 1, &array, &set[level]));
        u[level] = (double *)array.data + 1 + dy + dz;
    }
    FOR_EACH_CELL(zero, n)
    u[0][x + y * dy + z * dz] = (double)((at[0] + x) * (at[1] + y + 3 * (at[2] + z)) % 17);

    CHECK(halo_exchange(set[0], NULL));
    for (int step = 1; step <= 16; step++)
        CHECK(halo_step(set[step % 2], diffuse, &(int){step % 2}, NULL));
    CHECK(halo_check(set[0], NULL, NULL));

    uint64_t sum = 0, bits; // of the values' bits, weighted by position: the same for any split
    FOR_EACH_CELL(zero, n) {
        memcpy(&bits, &u[0][x + y * dy + z * dz], sizeof bits);
        sum += bits * (2 * (at[0] + x + 48 * (at[1] + y + 40 * (at[2] + z))) + 1);
    }
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("checksum %016" PRIx64 "\n", sum);
    CHECK(halo_free(halo));
    return MPI_Finalize();
}
