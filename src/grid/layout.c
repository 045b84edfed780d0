#include "grid/layout.h"

static const Order X_FASTEST = {{AXIS_X, AXIS_Y, AXIS_Z, AXIS_VARIABLE}};

enum { LINE_BYTES = 128, VECTOR_BYTES = 16, SECTOR_BYTES = 32 };

// What a row's length is a multiple of.
static int64_t row_multiple(Rows rows, int64_t value_bytes, int64_t columns, int64_t x_ghosts) {
    const int64_t line = LINE_BYTES / value_bytes, sector = SECTOR_BYTES / value_bytes;
    if (rows == ROWS_OF_SECTORS)
        return sector;
    if (columns < line)
        return VECTOR_BYTES / value_bytes;
    return rows == ROWS_SHARING_SECTORS && x_ghosts && 2 * x_ghosts <= sector ? sector : line;
}

// A row's low ghosts sit at the end of the previous row's padding.
static Store main_store(const Layout *layout, int64_t depth, Rows rows, int64_t *end) {
    const int64_t value_bytes = layout->value_bytes, line = LINE_BYTES / value_bytes;
    const int64_t x_ghosts = layout->edge_copies ? 0 : depth;
    Box cells = box_grow(box_of_size(layout->size), depth);
    cells.low[AXIS_X] = -x_ghosts;
    cells.high[AXIS_X] = layout->size[AXIS_X] + x_ghosts;

    const int64_t columns = layout->size[AXIS_X] + 2 * larger(x_ghosts, layout->x_margin);
    const int64_t row = round_up(columns, row_multiple(rows, value_bytes, columns, x_ghosts));
    const int64_t plane = row * box_size(cells, AXIS_Y);
    const int64_t start = round_up(LAYOUT_SLACK + x_ghosts, line);
    *end = start + plane * box_size(cells, AXIS_Z) + LAYOUT_SLACK_ROWS * row + LAYOUT_SLACK;
    return (Store){cells, {.origin = start + depth * (row + plane), .stride = {1, row, plane}}};
}

static Store edge_store(const Layout *layout, int64_t low, int64_t high, int64_t depth,
                        int64_t *end) {
    const int64_t sector = SECTOR_BYTES / layout->value_bytes;
    Box cells = box_grow(box_of_size(layout->size), depth);
    cells.low[AXIS_X] = larger(low, cells.low[AXIS_X]);
    cells.high[AXIS_X] = smaller(high, cells.high[AXIS_X]);

    const int64_t row = round_up(box_size(cells, AXIS_Y), sector);
    const int64_t column = row * box_size(cells, AXIS_Z);
    const int64_t start = round_up(*end + depth, sector);
    *end = start + column * box_size(cells, AXIS_X) + LAYOUT_SLACK_ROWS;
    return (Store){
        cells,
        {.origin = start + depth * row - cells.low[AXIS_X] * column, .stride = {column, 1, row}}};
}

Layout layout_create(const int64_t size[AXES], int depth, int edge_copies, int variables,
                     int value_bytes, Rows rows) {
    const int64_t columns = size[AXIS_X];
    Layout layout = {.size = {columns, size[AXIS_Y], size[AXIS_Z]},
                     .variables = variables,
                     .value_bytes = value_bytes,
                     .number = number_of_real(value_bytes),
                     .width = {{depth, depth}, {depth, depth}, {depth, depth}},
                     .in_messages = X_FASTEST,
                     .edge_copies = edge_copies};
    if (rows == ROWS_OF_SECTORS && !edge_copies)
        layout.x_margin = (int)round_up(depth, SECTOR_BYTES / value_bytes);
    int64_t end = 0;
    layout.store[STORE_MAIN] = main_store(&layout, depth, rows, &end);
    if (edge_copies) {
        layout.store[STORE_LOW_EDGE] = edge_store(&layout, -depth, edge_copies, depth, &end);
        layout.store[STORE_HIGH_EDGE] =
            edge_store(&layout, columns - edge_copies, columns + depth, depth, &end);
    }
    const int64_t variable_stride = round_up(end, LINE_BYTES / value_bytes);
    for (int store = 0; store < STORES; store++)
        layout.store[store].view.variable_stride = variable_stride;
    layout.elements = variable_stride * variables;
    return layout;
}

View view_in_order(Box box, int variables, Order order) {
    View view = {0};
    int64_t stride = 1;
    for (int i = 0; i <= AXES; i++) {
        const int axis = order.axis[i];
        *(axis == AXIS_VARIABLE ? &view.variable_stride : &view.stride[axis]) = stride;
        stride *= axis == AXIS_VARIABLE ? variables : box_size(box, axis);
    }
    view.origin = -view_index(&view, box.low[AXIS_X], box.low[AXIS_Y], box.low[AXIS_Z]);
    return view;
}

View view_packed(Box box) {
    return view_in_order(box, 1, X_FASTEST);
}
