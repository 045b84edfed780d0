// The launchers of lesson.h, on the CPU. kernels.py has what each reads and writes.
#include "cells.h"
#include "checker.h"

static void launch(Box box, cudaStream_t stream, const double *in, double *out) {
    ASK("launch", ID(stream), ID(in), ID(out), box.edge,
        (int64_t)box.ranks[0] * box.ranks[1] * box.ranks[2]);
}

static size_t faces_bytes(Box box) {
    return sizeof(double) * FACES * box.edge * box.edge;
}

void launch_fill(Box box, double *u, cudaStream_t stream) {
    ENTER();
    launch(box, stream, NULL, u);
    watch(u, field_bytes(box));
    for (int z = 0; z < box.edge + 2; z++)
        for (int y = 0; y < box.edge + 2; y++)
            for (int x = 0; x < box.edge + 2; x++)
                u[cell_at(box.edge, x, y, z)] = exact_value(box, x, y, z, 0);
}

void launch_bulk(Box box, const double *u, double *next, cudaStream_t stream) {
    ENTER();
    launch(box, stream, u, next);
    watch(u, field_bytes(box));
    watch(next, field_bytes(box));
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
    for (int i = 0; i < FACES * box.edge * box.edge; i++)
        faces[i] = new_value(box.edge, u, face_cell(box.edge, i, 1));
}

void launch_unpack(Box box, const double *faces, double *next, cudaStream_t stream) {
    ENTER();
    launch(box, stream, faces, next);
    watch(faces, faces_bytes(box));
    for (int i = 0; i < FACES * box.edge * box.edge; i++)
        next[face_cell(box.edge, i, 0)] = faces[i];
}

double largest_error(Box box, const double *u) {
    ENTER();
    launch(box, 0, u, NULL);
    double largest = 0;
    for (int z = 1; z <= box.edge; z++)
        for (int y = 1; y <= box.edge; y++)
            for (int x = 1; x <= box.edge; x++)
                largest = fmax(largest, error_at(box, u, x, y, z));
    ASK_WITH(&largest, sizeof largest, "answer", box.steps, largest < TOLERANCE);
    return largest;
}
