// How the bulk kernel finds the x ghosts in the edge stores.
#pragma once

#include "cuda/sweeps/column.cuh"

struct EdgeStores {
    int columns, copies;   // owned; repeated in each edge store, and 0 if there is none
    int64_t low, high;     // their origins, from the main store's
    int64_t column, plane; // their strides
};

inline EdgeStores edge_stores_of(const Layout *layout) {
    const View &low = layout->store[STORE_LOW_EDGE].view;
    const int64_t origin = layout->store[STORE_MAIN].view.origin;
    return {(int)layout->size[AXIS_X], layout->edge_copies,
            low.origin - origin,       layout->store[STORE_HIGH_EDGE].view.origin - origin,
            low.stride[AXIS_X],        low.stride[AXIS_Z]};
}

template <typename P> DEVICE_FUNCTION bool at_edge(const EdgeStores &edges, int x) {
    return edges.copies && (x < edges.copies || x + P::width > edges.columns - edges.copies);
}

// Adding `low` or `high` to `edge` gives the patch's first cell in that edge store.
template <typename P, int ROWS, typename real = typename P::real>
DEVICE_FUNCTION void load_x_ghosts(Window<P, ROWS> &window, const EdgeStores &edges,
                                   const real *edge, int x) {
    constexpr int R = P::radius;
    UNROLLED for (int i = -R; i < P::width + R; i++) {
        const bool ghost = i < 0 ? x + i < 0 : i > 0 && unsigned(x + i - edges.columns) < R;
        const real *column = edge + (i < 0 ? edges.low : edges.high) + i * edges.column;
        UNROLLED for (int y = -R; y < ROWS + R; y++) {
            if (window.needs_sides(y) && ghost)
                window.at(i, y) = __ldg(column + y);
        }
    }
}
