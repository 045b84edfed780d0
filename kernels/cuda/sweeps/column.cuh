// The marching scheme of all sweep kernels. A thread owns a patch of ROWS rows by one 16-byte
// vector and moves it along z, keeping the planes behind it in registers, so that it reads each of
// its cells once. The kernels differ only in where the cells around the patch come from.
#pragma once

#include "cuda/sweeps/dispatch.cuh"

template <typename P> struct alignas(16) Vector { typename P::real at[P::width]; };

template <typename P> DEVICE_FUNCTION Vector<P> load_vector(const typename P::real *cells) {
    Vector<P> vector;
    const int4 bits = __ldg(reinterpret_cast<const int4 *>(cells));
    memcpy(&vector, &bits, sizeof vector);
    return vector;
}

// What is streamed leaves L2 first, which then keeps more of the planes that are still to be read.
enum Caching { KEPT, STREAMING };

// Written out, as the compiler would branch, and merge it with narrower stores nearby.
template <Caching CACHING, typename P>
DEVICE_FUNCTION void store_vector_if(unsigned wanted, typename P::real *cells, Vector<P> vector) {
    int4 bits;
    memcpy(&bits, &vector, sizeof bits);
#define STORE_IF(instruction)                                                                      \
    asm volatile("{ .reg .pred wanted; setp.ne.b32 wanted, %5, 0; @wanted " instruction            \
                 " [%0], {%1, %2, %3, %4}; }" ::"l"(cells),                                        \
                 "r"(bits.x), "r"(bits.y), "r"(bits.z), "r"(bits.w), "r"(wanted))
    if constexpr (CACHING == STREAMING)
        STORE_IF("st.global.cs.v4.b32");
    else
        STORE_IF("st.global.v4.b32");
}

// Hides a value from the optimiser. The compiler would otherwise work out every address and
// condition of the rare edge paths before the loop, and hold them in registers in every thread.
DEVICE_FUNCTION int opaque(int value) {
    asm volatile("" : "+r"(value));
    return value;
}

template <typename P, int ROWS> struct Patch { Vector<P> row[ROWS]; };

template <typename P, int ROWS>
DEVICE_FUNCTION Patch<P, ROWS> load_patch(const typename P::real *cells, int64_t row) {
    Patch<P, ROWS> patch;
    UNROLLED for (int y = 0; y < ROWS; y++) {
        patch.row[y] = load_vector<P>(cells + y * row);
    }
    return patch;
}

struct Unchanged {
    template <typename real> DEVICE_FUNCTION real operator()(real value) const {
        return value;
    }
};

// Which cells of a patch are to be stored, in one register. Storing by it needs no branches.
template <typename P, int ROWS> struct PatchMask {
    using real = typename P::real;
    enum { WHOLE_ROWS = 0, ALL_ROWS = 8, COLUMNS = 16, NARROW = 24 }; // where their bits start
    static_assert(ROWS <= ALL_ROWS - WHOLE_ROWS);
    unsigned bits;

    static DEVICE_FUNCTION unsigned between(int first, int end, int count) {
        return ((1U << min(max(end, 0), count)) - 1) & ~0U << min(max(first, 0), count);
    }

    // Those in a rectangle, counted from the patch's first cell.
    DEVICE_FUNCTION PatchMask(int2 low, int2 high) {
        const unsigned rows = between(low.y, high.y, ROWS),
                       columns = between(low.x, high.x, P::width);
        bits = rows << ALL_ROWS | columns << COLUMNS |
               (columns == (1U << P::width) - 1 ? rows << WHOLE_ROWS
                                                : unsigned(columns > 0) << NARROW);
    }

    DEVICE_FUNCTION bool has(int x, int y) const {
        return bits >> (COLUMNS + x) & bits >> (ALL_ROWS + y) & 1;
    }

    // Less than a vector wide, so that store_vectors() stores nothing.
    DEVICE_FUNCTION bool narrow() const {
        return bits >> NARROW;
    }

    DEVICE_FUNCTION bool has_vectors() const {
        return bits & ((1U << ROWS) - 1) << WHOLE_ROWS;
    }

    template <Caching CACHING, typename Change = Unchanged>
    DEVICE_FUNCTION void store_vectors(const Patch<P, ROWS> &patch, real *cells, int64_t row,
                                       Change change = {}) const {
        UNROLLED for (int y = 0; y < ROWS; y++) {
            Vector<P> changed;
            UNROLLED for (int x = 0; x < P::width; x++) {
                changed.at[x] = change(patch.row[y].at[x]);
            }
            store_vector_if<CACHING>(bits >> (WHOLE_ROWS + y) & 1, cells + y * row, changed);
        }
    }

    template <typename Change = Unchanged>
    DEVICE_FUNCTION void store_cells(const Patch<P, ROWS> &patch, real *first, int64_t dx,
                                     int64_t dy, Change change = {}) const {
        UNROLLED for (int x = 0; x < P::width; x++, first += dx) {
            real *cell = first;
            UNROLLED for (int y = 0; y < ROWS; y++, cell += dy) {
                if (has(x, y))
                    *cell = change(patch.row[y].at[x]);
            }
        }
    }
};

// Costs no registers, unlike loading early.
template <int ROWS, typename real>
DEVICE_FUNCTION void prefetch_patch(const real *cells, int64_t row) {
    UNROLLED for (int y = 0; y < ROWS; y++) {
        asm volatile("prefetch.global.L2 [%0];" ::"l"(cells + y * row));
    }
}

// A patch and the cells within a radius of it in its plane.
template <typename P, int ROWS> struct Window {
    static constexpr int R = P::radius;
    typename P::real cells[ROWS + 2 * R][P::width + 2 * R];

    DEVICE_FUNCTION typename P::real &at(int x, int y) {
        return cells[R + y][R + x];
    }
    DEVICE_FUNCTION void set_row(int y, const Vector<P> &vector) {
        UNROLLED for (int x = 0; x < P::width; x++) {
            at(x, y) = vector.at[x];
        }
    }
    // A star never reads the window's corners.
    static constexpr DEVICE_FUNCTION bool needs_sides(int y) {
        return P::box || (y >= 0 && y < ROWS);
    }
};

// The rows of a window: the patch's own, and those that `row_at` gives.
template <typename P, int ROWS, typename Load>
DEVICE_FUNCTION Window<P, ROWS> window_of(const Patch<P, ROWS> &patch, Load row_at) {
    Window<P, ROWS> window;
    UNROLLED for (int y = -P::radius; y < ROWS + P::radius; y++) {
        window.set_row(y, y >= 0 && y < ROWS ? patch.row[y] : row_at(y));
    }
    return window;
}

// Fills in the cells beside a row of the window, given the row's vector `n` places to the east.
template <typename P, int ROWS, typename Load>
DEVICE_FUNCTION void load_sides(Window<P, ROWS> &window, int y, Load vector_at) {
    constexpr int R = P::radius, W = P::width;
    UNROLLED for (int out = 0; out < R; out += W) {
        const Vector<P> west = vector_at(-1 - out / W), east = vector_at(1 + out / W);
        UNROLLED for (int i = 0; i < W && out + i < R; i++) {
            window.at(-1 - out - i, y) = west.at[W - 1 - i];
            window.at(W + out + i, y) = east.at[i];
        }
    }
}

// Takes one plane after another. advance() returns the new values one radius behind the newest
// plane, given the window around focus(), which is `lag` planes behind the newest.
template <typename P, int ROWS, bool BOX = P::box> struct Column;

template <typename P, int ROWS> struct Column<P, ROWS, false> {
    using real = typename P::real;
    static constexpr int R = P::radius, lag = R;
    Patch<P, ROWS> behind[2 * R]; // oldest first

    DEVICE_FUNCTION const Patch<P, ROWS> &focus(const Patch<P, ROWS> &) const {
        return behind[R];
    }

    DEVICE_FUNCTION const Patch<P, ROWS> &plane_above(int k, const Patch<P, ROWS> &newest) const {
        return k < R ? behind[R + k] : newest;
    }

    DEVICE_FUNCTION void keep(const Patch<P, ROWS> &newest) {
        UNROLLED for (int k = 0; k < 2 * R; k++) {
            behind[k] = k + 1 < 2 * R ? behind[k + 1] : newest;
        }
    }

    DEVICE_FUNCTION Patch<P, ROWS> advance(const Patch<P, ROWS> &newest, Window<P, ROWS> &window,
                                           real scale) {
        Patch<P, ROWS> next;
        UNROLLED for (int y = 0; y < ROWS; y++) {
            UNROLLED for (int x = 0; x < P::width; x++) {
                real ring[R];
                UNROLLED for (int k = 1; k <= R; k++) {
                    const Patch<P, ROWS> &above = plane_above(k, newest);
                    ring[k - 1] = star_ring(window.at(x - k, y), window.at(x + k, y),
                                            window.at(x, y - k), window.at(x, y + k),
                                            behind[R - k].row[y].at[x], above.row[y].at[x]);
                }
                const real sum = star_sum(P::stencil, window.at(x, y), ring);
                const real near[] = {
                    window.at(x - 1, y),        window.at(x + 1, y),
                    window.at(x, y - 1),        window.at(x, y + 1),
                    behind[R - 1].row[y].at[x], plane_above(1, newest).row[y].at[x]};
                next.row[y].at[x] =
                    equation_update({P::equation, P::stencil}, near, window.at(x, y), sum, scale);
            }
        }
        keep(newest);
        return next;
    }
};

// A box sums each plane as it arrives, and keeps the sums.
template <typename P, int ROWS> struct Column<P, ROWS, true> {
    using real = typename P::real;
    static constexpr int lag = 0;
    struct {
        real centre, own, as_next, below;
    } kept[ROWS][P::width];
    real nearest[ROWS][P::width][AT_ABOVE + 1]; // for an update that reads them

    DEVICE_FUNCTION const Patch<P, ROWS> &focus(const Patch<P, ROWS> &newest) const {
        return newest;
    }

    DEVICE_FUNCTION Patch<P, ROWS> advance(const Patch<P, ROWS> &, Window<P, ROWS> &window,
                                           real scale) {
        Patch<P, ROWS> next;
        UNROLLED for (int y = 0; y < ROWS; y++) {
            UNROLLED for (int x = 0; x < P::width; x++) {
                const real *cell = &window.at(x, y);
                const real cross = plane_cross(cell, 1, P::width + 2);
                const real diagonals = plane_diagonals(cell, 1, P::width + 2);
                const real above = box_next_plane(P::stencil, *cell, cross, diagonals);
                auto &sums = kept[y][x];
                const real sum = box_sum(P::stencil, sums.centre, sums.own, sums.below, above);
                real *near = nearest[y][x];
                near[AT_ABOVE] = *cell;
                next.row[y].at[x] =
                    equation_update({P::equation, P::stencil}, near, sums.centre, sum, scale);
                near[AT_WEST] = window.at(x - 1, y), near[AT_EAST] = window.at(x + 1, y);
                near[AT_SOUTH] = window.at(x, y - 1), near[AT_NORTH] = window.at(x, y + 1);
                near[AT_BELOW] = sums.centre;
                sums = {*cell, box_own_plane(P::stencil, cross, diagonals), above, sums.as_next};
            }
        }
        return next;
    }
};
