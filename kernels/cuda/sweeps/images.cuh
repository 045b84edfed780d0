// A single step stores a cell near a face more than once: in its edge store, and in the message or
// the ghost that copies it. That saves a launch after the kernel, and fetching the cell again.
#pragma once

#include "cuda/sweeps/column.cuh"
#include "cuda/sweeps/sign.cuh"

#include <algorithm>
#include <climits>

// A place for the cells of a box.
template <typename real> struct Image {
    int low[AXES], high[AXES];
    real *origin; // of cell (0, 0, 0), which need not be in it
    int64_t stride[AXES], variable;
    bool negate;
    bool aligned; // it takes whole vectors
};

// The main store, the edge stores, and each face.
enum { IMAGE_FACES = STORES, IMAGE_Z_FACES = IMAGE_FACES + 2 * AXIS_Z, IMAGES = IMAGE_Z_FACES + 2 };

template <typename real> struct Images {
    int low[AXES], high[AXES]; // cells within these go to the main store alone
    Image<real> image[IMAGES];
};

// `first` is the view that starts at the first of the cells.
template <typename real> Image<real> image_of(Box cells, void *memory, View first, bool negate) {
    constexpr int W = 16 / sizeof(real);
    const int64_t *low = cells.low, *stride = first.stride;
    Image<real> image = {};
    image.origin =
        static_cast<real *>(memory) + view_index(&first, -low[AXIS_X], -low[AXIS_Y], -low[AXIS_Z]);
    image.variable = first.variable_stride;
    image.negate = negate;
    image.aligned = stride[AXIS_X] == 1 && (uintptr_t)image.origin % 16 == 0 &&
                    (stride[AXIS_Y] | stride[AXIS_Z] | image.variable) % W == 0;
    for (int axis = 0; axis < AXES; axis++) {
        image.low[axis] = (int)low[axis];
        image.high[axis] = (int)cells.high[axis];
        image.stride[axis] = stride[axis];
    }
    return image;
}

template <typename real> Images<real> images_of(const Sweep *sweep, void *to) {
    Images<real> images = {{INT_MIN, INT_MIN, INT_MIN}, {INT_MAX, INT_MAX, INT_MAX}};
    for (int n = 0; n < (sweep->faces ? IMAGES : IMAGE_FACES); n++) {
        Image<real> &image = images.image[n];
        if (n < IMAGE_FACES) {
            const Store &store = sweep->layout->store[n];
            image =
                image_of<real>(store.cells, to, view_starting_at(store.view, store.cells), false);
        } else if (const Piece *face = &sweep->faces[n - IMAGE_FACES]; face->variables) {
            image = image_of<real>(piece_cells(face), sweep->buffers[face->to_buffer], face->to,
                                   face->negate);
            image.low[AXIS_X] -= face->spare[0];
            image.high[AXIS_X] += face->spare[1];
        }
        // Its cells lie along one end of that axis: the low end if they include cell 0.
        const int axis = n < IMAGE_FACES ? AXIS_X : (n - IMAGE_FACES) / 2;
        if (n != STORE_MAIN && image.low[axis] > 0)
            images.high[axis] = std::min(images.high[axis], image.low[axis]);
        else if (n != STORE_MAIN)
            images.low[axis] = std::max(images.low[axis], image.high[axis]);
    }
    return images;
}

// A bit for each image that takes cells of the patch at (x, y), but not the z faces. The main store
// counts only if it must take them one by one.
template <typename P, int ROWS, typename real = typename P::real>
DEVICE_FUNCTION unsigned images_met(const Images<real> &images, int x, int y,
                                    PatchMask<P, ROWS> mask) {
    unsigned met = mask.narrow() << STORE_MAIN;
    if (x < images.low[AXIS_X] || x + P::width > images.high[AXIS_X] || y < images.low[AXIS_Y] ||
        y + ROWS > images.high[AXIS_Y]) {
        UNROLLED for (int n = STORE_MAIN + 1; n < IMAGE_Z_FACES; n++) {
            const Image<real> &image = images.image[n];
            if (x < image.high[AXIS_X] && x + P::width > image.low[AXIS_X] &&
                y < image.high[AXIS_Y] && y + ROWS > image.low[AXIS_Y])
                met |= 1U << n;
        }
    }
    return met;
}

template <typename P, int ROWS, typename real = typename P::real>
DEVICE_FUNCTION void store_images(const Images<real> &images, unsigned met,
                                  const Patch<P, ROWS> &patch, PatchMask<P, ROWS> mask, int3 at) {
    if (at.z < images.low[AXIS_Z] || at.z >= images.high[AXIS_Z])
        met |= 3U << IMAGE_Z_FACES;
    for (; met; met &= met - 1) {
        const Image<real> &image = images.image[__ffs(met) - 1];
        if (at.z < image.low[AXIS_Z] || at.z >= image.high[AXIS_Z])
            continue;
        const int x = opaque(at.x), y = opaque(at.y);
        PatchMask<P, ROWS> part({image.low[AXIS_X] - x, image.low[AXIS_Y] - y},
                                {image.high[AXIS_X] - x, image.high[AXIS_Y] - y});
        part.bits &= opaque(mask.bits);
        real *first = image.origin + x * image.stride[AXIS_X] + y * image.stride[AXIS_Y] +
                      at.z * image.stride[AXIS_Z] + blockIdx.y * image.variable;
        const auto sign = [&](real value) { return flip_sign(value, image.negate); };
        // Faces one cell thick are too few to repay this test.
        if (!P::edge_stores && image.aligned && part.has_vectors())
            part.template store_vectors<KEPT>(patch, first, image.stride[AXIS_Y], sign);
        else
            part.store_cells(patch, first, image.stride[AXIS_X], image.stride[AXIS_Y], sign);
    }
}
