// Maxwell's equations in a metal box, on Yee's staggered grid, checked against the closed form.
//     mpicc -O2 fdtd.c $(pkg-config --cflags --libs halo) -lm && mpirun -np 8 ./a.out
// E lies on the cells' edges and H on their faces. Cells have size 1, and light has speed 1.
#include <halo.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) ((call) ? fail(halo_error()) : (void)0)

enum { STEPS = 200 };
static const int64_t GRID[3] = {40, 32, 24};
static const double DT = 0.5, MODE[3] = {1, 3, 1}, PI = 3.14159265358979323846;

static HaloArray E[3], H[3]; // their x, y and z components

static void fail(const char *why) {
    fprintf(stderr, "%s\n", why);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

// A cell's point, counted from the first owned cell. One layer of ghosts lies before that.
static double *at(const HaloArray *u, const int64_t cell[3]) {
    return (double *)u->data + (cell[0] + 1) + (cell[1] + 1) * u->stride[1] +
           (cell[2] + 1) * u->stride[2];
}

#define FOR_EACH_CELL(cell, box)                                                                   \
    for (int64_t cell[3] = {0, 0, (box).low[2]}; (cell)[2] < (box).high[2]; (cell)[2]++)           \
        for ((cell)[1] = (box).low[1]; (cell)[1] < (box).high[1]; (cell)[1]++)                     \
            for ((cell)[0] = (box).low[0]; (cell)[0] < (box).high[0]; (cell)[0]++)

// to += factor * curl(from), with differences towards the high side (1) or the low side (-1).
static void add_curl(HaloArray to[3], const HaloArray from[3], int side, double factor,
                     const HaloBox *box) {
    for (int a = 0; a < 3; a++) {
        const int b = (a + 1) % 3, c = (a + 2) % 3;
        const int64_t along_b = side * from[c].stride[b], along_c = side * from[b].stride[c];
        FOR_EACH_CELL(cell, *box) {
            const double *fb = at(&from[b], cell), *fc = at(&from[c], cell);
            *at(&to[a], cell) += side * factor * ((fc[along_b] - *fc) - (fb[along_c] - *fb));
        }
    }
}

// The points on the high walls belong to the last cells too, but in metal they stay 0.
static void update_h(const HaloBox *box, void *stream, void *dt) {
    (void)stream;
    add_curl(H, E, 1, -*(double *)dt, box);
}

static void update_e(const HaloBox *box, void *stream, void *dt) {
    (void)stream;
    add_curl(E, H, -1, *(double *)dt, box);
}

// H is staggered along its own axis, and E along the other two. E's update reads one layer of H on
// the low side. H's update reads only the points that E shares with the next box, and no layer.
static HaloArray component(HaloBox own, int a, int is_h) {
    HaloArray u = {.value_bytes = sizeof(double), .type = HALO_FLOAT64};
    int64_t points = 1;
    for (int axis = 0; axis < 3; axis++) {
        u.stagger[axis] = (int8_t)((axis == a) == is_h);
        u.width[axis][0] = is_h && axis != a ? 1 : HALO_NONE;
        u.width[axis][1] = HALO_NONE;
        u.shape[axis] = own.high[axis] - own.low[axis] + 2 + u.stagger[axis];
        u.stride[axis] = points;
        points *= u.shape[axis];
    }
    if (!(u.data = calloc((size_t)points, sizeof(double))))
        fail("out of memory");
    return u;
}

// A standing wave that has no divergence on this grid, at the frequency that the scheme gives it.
static double exact_e(HaloBox own, int a, const int64_t cell[3], int step) {
    double s[3], shape = 1;
    for (int axis = 0; axis < 3; axis++) {
        const double k = PI * MODE[axis] / (double)GRID[axis];
        const double x = (double)(own.low[axis] + cell[axis]);
        s[axis] = sin(k / 2);
        shape *= axis == a ? cos(k * (x + 0.5)) : sin(k * x);
    }
    const double length = sqrt(s[0] * s[0] + s[1] * s[1] + s[2] * s[2]);
    return (s[(a + 1) % 3] - s[(a + 2) % 3]) / length * shape * cos(2 * asin(DT * length) * step);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    // Along a metal wall, H is even, which keeps E there at 0.
    const HaloOptions options = {.size = sizeof options,
                                 .grid = {GRID[0], GRID[1], GRID[2]},
                                 .depth = {1, 1, 1},
                                 .boundary = {HALO_NEUMANN, HALO_NEUMANN, HALO_NEUMANN}};
    Halo *halo = NULL;
    HaloSet *e = NULL, *h = NULL;
    CHECK(halo_create(MPI_COMM_WORLD, &options, &halo));
    const HaloBox own = halo_owned(halo);
    HaloBox cells = {{0}, {0}};
    for (int a = 0; a < 3; a++) {
        cells.high[a] = own.high[a] - own.low[a];
        E[a] = component(own, a, 0);
        H[a] = component(own, a, 1);
    }
    CHECK(halo_bind(halo, 3, E, &e));
    CHECK(halo_bind(halo, 3, H, &h));

    for (int a = 0; a < 3; a++)
        FOR_EACH_CELL(cell, cells) {
            *at(&E[a], cell) = exact_e(own, a, cell, 0);
        }
    CHECK(halo_exchange(e, NULL));
    for (int step = 0; step < STEPS; step++) {
        // H starts at 0, and half a step puts it between E's times.
        CHECK(halo_step(h, update_h, &(double){step ? DT : DT / 2}, NULL));
        CHECK(halo_step(e, update_e, &(double){DT}, NULL));
    }

    double squares = 0;
    for (int a = 0; a < 3; a++)
        FOR_EACH_CELL(cell, cells) {
            squares += pow(*at(&E[a], cell) - exact_e(own, a, cell, STEPS), 2);
        }
    MPI_Allreduce(MPI_IN_PLACE, &squares, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (!(sqrt(squares) < 1e-10))
        fail("E differs from the closed form");
    if (!own.low[0] && !own.low[1] && !own.low[2])
        printf("E matches the closed form: the error's 2-norm is %.1e\n", sqrt(squares));

    CHECK(halo_free(halo));
    for (int a = 0; a < 3; a++) {
        free(E[a].data);
        free(H[a].data);
    }
    return MPI_Finalize();
}
