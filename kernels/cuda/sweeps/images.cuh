// How the bulk kernel stores a patch of a radius-1 stencil. A cell near a face goes to its edge
// store, and also to the ghost that mirrors or wraps it. That saves a launch after the kernel, and
// fetching the cell again.
#pragma once

#include "cuda/runtime/sign.cuh"
#include "cuda/sweeps/edges.cuh"

#include <algorithm>
#include <climits>

// Wider stencils have no registers to spare for this, and the fused kernel no time.
constexpr __host__ __device__ bool fills_faces(int radius, int steps) {
    return radius == 1 && steps == 1;
}

// A place for the cells of a box, as an offset from the main store's origin.
struct Image {
    int low[AXES], high[AXES];
    int64_t origin, stride[AXES];
    bool negate;
};

// The main store, the edge stores, and the ghosts of each face.
enum { IMAGE_FACES = STORES, IMAGE_Z_FACES = IMAGE_FACES + 2 * AXIS_Z, IMAGES = IMAGE_Z_FACES + 2 };

struct Images {
    int low[AXES], high[AXES]; // cells within these go to the main store alone
    Image image[IMAGES];
};

inline Images images_of(const Sweep *sweep) {
    const Store *store = sweep->layout->store;
    Images images = {{INT_MIN, INT_MIN, INT_MIN}, {INT_MAX, INT_MAX, INT_MAX}};
    for (int n = 0; n < (sweep->faces ? IMAGES : IMAGE_FACES); n++) {
        const LocalFace place = n < IMAGE_FACES ? LocalFace{store[n].cells, store[n].view}
                                                : sweep->faces[n - IMAGE_FACES];
        Image &image = images.image[n];
        image.origin = place.ghosts.origin - store[STORE_MAIN].view.origin;
        image.negate = place.negate;
        for (int axis = 0; axis < AXES; axis++) {
            image.low[axis] = (int)place.cells.low[axis];
            image.high[axis] = (int)place.cells.high[axis];
            image.stride[axis] = place.ghosts.stride[axis];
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

// A bit for each image that takes cells of the patch at (x, y) one by one, but not the z faces.
template <typename P, int ROWS>
DEVICE_FUNCTION unsigned images_met(const Images &images, int x, int y, PatchMask<P, ROWS> mask) {
    unsigned met = mask.narrow() << STORE_MAIN;
    if (x < images.low[AXIS_X] || x + P::width > images.high[AXIS_X] || y < images.low[AXIS_Y] ||
        y + ROWS > images.high[AXIS_Y]) {
        UNROLLED for (int n = STORE_MAIN + 1; n < IMAGE_Z_FACES; n++) {
            const Image &image = images.image[n];
            if (x < image.high[AXIS_X] && x + P::width > image.low[AXIS_X] &&
                y < image.high[AXIS_Y] && y + ROWS > image.low[AXIS_Y])
                met |= 1U << n;
        }
    }
    return met;
}

// `field` is the origin of the main store.
template <typename P, int ROWS, typename real = typename P::real>
DEVICE_FUNCTION void store_images(const Images &images, unsigned met, const Patch<P, ROWS> &patch,
                                  PatchMask<P, ROWS> mask, real *field, int3 at) {
    if (at.z < images.low[AXIS_Z] || at.z >= images.high[AXIS_Z])
        met |= 3U << IMAGE_Z_FACES;
    for (; met; met &= met - 1) {
        const Image &image = images.image[__ffs(met) - 1];
        if (at.z < image.low[AXIS_Z] || at.z >= image.high[AXIS_Z])
            continue;
        const int x = opaque(at.x), y = opaque(at.y);
        PatchMask<P, ROWS> part({image.low[AXIS_X] - x, image.low[AXIS_Y] - y},
                                {image.high[AXIS_X] - x, image.high[AXIS_Y] - y});
        part.bits &= opaque(mask.bits);
        part.store_cells(patch,
                         field + image.origin + x * image.stride[AXIS_X] +
                             y * image.stride[AXIS_Y] + at.z * image.stride[AXIS_Z],
                         image.stride[AXIS_X], image.stride[AXIS_Y],
                         [&](real value) { return flip_sign(value, image.negate); });
    }
}
