// How the bulk kernel finds the edge stores, and keeps their copies of the outermost columns.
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

// Adding `low` or `high` to `edge` gives the vector's first cell in that edge store.
template <typename P, typename real = typename P::real>
DEVICE_FUNCTION void store_edge_copies(const Vector<P> &vector, const EdgeStores &edges, real *edge,
                                       int x) {
    UNROLLED for (int i = 0; i < P::width; i++) {
        if (x + i < min(edges.copies, edges.columns))
            edge[edges.low + i * edges.column] = vector.at[i];
        if (unsigned(edges.columns - 1 - x - i) < unsigned(edges.copies))
            edge[edges.high + i * edges.column] = vector.at[i];
    }
}
