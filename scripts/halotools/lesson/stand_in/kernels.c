// The launchers of lesson.h, on the CPU. kernels.py has what each reads and writes.
// A large box would take too long to compute. Its faces carry labels in place of values, which
// shows just as well whether every cell reaches its place in its step.
#include "cells.h"
#include "checker.h"

enum { MOST_COMPUTED_EDGE = 32, MIXED = -1 };

// A field's history lies in its first row, which no stencil reads, so it follows a copy.
typedef struct {
    int steps;
    int ghost_steps[FACES];      // of a large box: the step that each face's labels are from
    int wrong_faces, wrong_step; // the first ghosts that were wrong, with a bit for each face
} History;

static void launch(Box box, cudaStream_t stream, const double *in, double *out) {
    ASK("launch", ID(stream), ID(in), ID(out), box.edge, box.work,
        (int64_t)box.ranks[0] * box.ranks[1] * box.ranks[2]);
}

static int is_large(Box box) {
    return box.edge > MOST_COMPUTED_EDGE;
}

static int face_cells(Box box) {
    return box.edge * box.edge;
}

static size_t faces_bytes(Box box) {
    return sizeof(double) * FACES * face_cells(box);
}

// The cells of a face count up from this. No float can hold it.
static double label(Box box, int face, int step) {
    double number = step;
    for (int axis = 0; axis < 3; axis++)
        number = number * box.ranks[axis] + box.place[axis];
    return (number * FACES + face) * face_cells(box) + 0x1p40;
}

static int step_of_labels(Box box, int face, const double *cells) {
    int axis = face / 2, step = 0, count = face_cells(box);
    box.place[axis] = (box.place[axis] + (face % 2 ? 1 : box.ranks[axis] - 1)) % box.ranks[axis];
    while (step < box.steps && label(box, face ^ 1, step) != cells[0])
        step++;
    double first = label(box, face ^ 1, step);
    for (int i = 0; i < count; i++)
        if (cells[i] != first + i)
            return MIXED;
    return step;
}

static int has_right_ghosts(Box box, const double *u, int face) {
    const History *history = (const History *)u;
    if (is_large(box))
        return history->ghost_steps[face] == history->steps;
    long row = box.edge + 2;
    for (int i = 0; i < face_cells(box); i++) {
        long cell = face_cell(box.edge, face * face_cells(box) + i, 0);
        double exact = exact_value(box, (int)(cell % row), (int)(cell / row % row),
                                   (int)(cell / row / row), history->steps);
        if (!(fabs(u[cell] - exact) < TOLERANCE))
            return 0;
    }
    return 1;
}

static void add_a_step(Box box, const double *u, History *next) {
    History before = *(const History *)u;
    next->steps = next->wrong_step = before.steps + 1;
    next->wrong_faces = before.wrong_faces;
    if (before.wrong_faces)
        next->wrong_step = before.wrong_step;
    else
        for (int face = 0; face < FACES; face++)
            next->wrong_faces |= !has_right_ghosts(box, u, face) << face;
}

void launch_fill(Box box, double *u, cudaStream_t stream) {
    ENTER();
    launch(box, stream, NULL, u);
    watch(u, field_bytes(box));
    if (!is_large(box))
        for (int z = 0; z < box.edge + 2; z++)
            for (int y = 0; y < box.edge + 2; y++)
                for (int x = 0; x < box.edge + 2; x++)
                    u[cell_at(box.edge, x, y, z)] = exact_value(box, x, y, z, 0);
    *(History *)u = (History){0};
}

void launch_bulk(Box box, const double *u, double *next, cudaStream_t stream) {
    ENTER();
    launch(box, stream, u, next);
    watch(u, field_bytes(box));
    watch(next, field_bytes(box));
    add_a_step(box, u, (History *)next);
    if (is_large(box))
        return;
    for (int z = 1; z <= box.edge; z++)
        for (int y = 1; y <= box.edge; y++)
            for (int x = 1; x <= box.edge; x++) {
                long i = cell_at(box.edge, x, y, z);
                next[i] = new_value(box.edge, u, i);
            }
}

void launch_pack(Box box, const double *u, double *faces, cudaStream_t stream) {
    ENTER();
    launch(box, stream, u, faces);
    watch(faces, faces_bytes(box));
    int count = FACES * face_cells(box), large = is_large(box);
    double first = label(box, 0, ((const History *)u)->steps + 1);
    for (int i = 0; i < count; i++)
        faces[i] = large ? first + i : new_value(box.edge, u, face_cell(box.edge, i, 1));
}

void launch_unpack(Box box, const double *faces, double *next, cudaStream_t stream) {
    ENTER();
    launch(box, stream, faces, next);
    watch(faces, faces_bytes(box));
    if (is_large(box))
        for (int face = 0; face < FACES; face++)
            ((History *)next)->ghost_steps[face] =
                step_of_labels(box, face, faces + (long)face * face_cells(box));
    else
        for (int i = 0; i < FACES * face_cells(box); i++)
            next[face_cell(box.edge, i, 0)] = faces[i];
}

double largest_error(Box box, const double *u) {
    ENTER();
    launch(box, 0, u, NULL);
    const History *history = (const History *)u;
    double largest = 0;
    if (is_large(box))
        largest = history->wrong_faces || history->steps != box.steps;
    else
        for (int z = 1; z <= box.edge; z++)
            for (int y = 1; y <= box.edge; y++)
                for (int x = 1; x <= box.edge; x++)
                    largest = fmax(largest, error_at(box, u, x, y, z));
    ASK("answer", box.steps, largest < TOLERANCE, history->steps, history->wrong_faces,
        history->wrong_step);
    return largest;
}
