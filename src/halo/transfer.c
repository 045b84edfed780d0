// Copies between the arrays and the host, through a small buffer on the device.
#include "halo/engine_private.h"

void engine_transfer(Engine *engine, void *const arrays[], Way way, int store, int variable,
                     Box box, void *values) {
    Device *device = engine->device;
    const Layout *layout = engine->plan->layout;
    arrays = arrays ? arrays : engine_arrays(engine, 0);
    for (; variable >= layout->variables; layout++, arrays++)
        variable -= layout->variables;
    const int64_t most_cells = (int64_t)engine->info.options.staging_bytes / layout->value_bytes;
    void *buffers[BUFFERS] = {[BUFFER_STAGING] = engine->staging, [BUFFER_ARRAY] = *arrays};
    View view = layout->store[store].view;
    view.origin += variable * view.variable_stride;

    engine_drain(engine);
    char *host = values;
    for (int64_t i = 0; i < box_chunk_count(box, most_cells); i++) {
        const Box chunk = box_chunk(box, most_cells, i);
        const size_t bytes = (size_t)(box_cells(chunk) * layout->value_bytes);
        const View staged = view_packed(chunk);
        Piece piece =
            way == TO_DEVICE
                ? piece_between(layout, chunk, BUFFER_STAGING, staged, BUFFER_ARRAY, view)
                : piece_between(layout, chunk, BUFFER_ARRAY, view, BUFFER_STAGING, staged);
        piece.variables = 1;
        if (way == TO_DEVICE)
            device->copy(device, LANE_BULK, engine->staging, host, bytes);
        device->move(device, LANE_BULK, &piece, 1, buffers);
        if (way == TO_HOST)
            device->copy(device, LANE_BULK, host, engine->staging, bytes);
        host += bytes;
    }
    engine_drain(engine);
}
