#include "record.h"

#include "analysis/analysis.h"
#include "device.h"

#include <dlfcn.h>
#include <inttypes.h>

static FILE *log_file;

WRAPPED(analysis_measure_copy);

// Its thousands of copies, all on one lane, would be most of a record.
void WRAP(analysis_measure_copy)(Engine *engine, Results *results, Permit *permit) {
    if (!faults()->record)
        REAL(analysis_measure_copy)(engine, results, permit);
}

static bool begin_line(const char *what) {
    if (!faults()->record)
        return false;
    if (!log_file) {
        char name[32];
        snprintf(name, sizeof name, "record.%d.jsonl", world_rank());
        log_file = fopen(name, "w");
        if (!log_file)
            fatal("cannot create %s", name);
    }
    fprintf(log_file, "{\"what\":\"%s\"", what);
    return true;
}

static void end_line(void) {
    if (fputs("}\n", log_file) < 0)
        fatal("cannot write the record");
}

static void put(const char *key, int64_t value) {
    fprintf(log_file, ",\"%s\":%" PRId64, key, value);
}

void record_note(const char *what, const void *address, size_t bytes) {
    if (!begin_line(what))
        return;
    put("address", (intptr_t)address);
    put("bytes", (int64_t)bytes);
    end_line();
}

void record_handle(const char *what, const void *address, const PeerHandle *handle) {
    if (!begin_line(what))
        return;
    put("address", (intptr_t)address);
    fputs(",\"handle\":\"", log_file);
    for (size_t i = 0; i < sizeof handle->bytes; i++)
        fprintf(log_file, "%02x", (unsigned char)handle->bytes[i]);
    fputc('"', log_file);
    end_line();
}

void record_message(const char *what, const void *buffer, size_t bytes, int peer, int tag) {
    if (!begin_line(what))
        return;
    put("address", (intptr_t)buffer);
    put("bytes", (int64_t)bytes);
    put("peer", peer);
    put("tag", tag);
    end_line();
}

// Each part of an Op is a line of its own, after the Op's.
static void record_cells(const char *what, const void *memory, View view, Box box, int variables,
                         int64_t bytes) {
    if (!box_cells(box) || !begin_line(what))
        return;
    put("address", (intptr_t)memory + bytes * view_index(&view, box.low[AXIS_X], box.low[AXIS_Y],
                                                         box.low[AXIS_Z]));
    put("bytes", bytes);
    fputs(",\"repeats\":[", log_file);
    for (int axis = 0; axis < AXES; axis++)
        fprintf(log_file, "%" PRId64 ",%" PRId64 ",", box_size(box, axis),
                bytes * view.stride[axis]);
    fprintf(log_file, "%d,%" PRId64 "]", variables, bytes * view.variable_stride);
    end_line();
}

static int radius(void) {
    return stencil_radius(tested.kernels->problem.scheme.stencil);
}

static void record_weights(Weights weights, Box box, int64_t value_bytes) {
    if (weights.origin)
        record_cells("reads", weights.origin, (View){.stride = {1, weights.row, weights.plane}},
                     box, 1, value_bytes);
}

// Atomic additions may meet each other, as reads may, but not the kernel that clears them.
static void record_sums(const Sums *sums) {
    if (sums)
        record_note("reads", sums, sizeof *sums);
}

// A step in place reads what it replaces.
static void record_leapfrog(const Op *op, Box box) {
    const Layout *layout = op->sweep.layout;
    if (equation_stepping(tested.kernels->problem.scheme.equation) != SECOND_ORDER)
        return;
    record_cells("reads", op->to, layout->store[STORE_MAIN].view, box, layout->variables,
                 layout->value_bytes);
    record_weights(tested.kernels->weights, box, layout->value_bytes);
}

// A stencil's reads are noted as the whole box around them, which can only add conflicts.
static void record_sweep(const Op *op) {
    const Sweep *sweep = &op->sweep;
    const int64_t reach = sweep->steps * radius();
    for (const Box *box = sweep->box; box < sweep->box + sweep->box_count; box++)
        for (int i = 0; i < STORES; i++) {
            const Store *store = &sweep->layout->store[i];
            record_cells("reads", op->from, store->view,
                         box_intersect(box_grow(*box, reach), store->cells),
                         sweep->layout->variables, sweep->layout->value_bytes);
            record_cells("writes", op->to, store->view, box_intersect(*box, store->cells),
                         sweep->layout->variables, sweep->layout->value_bytes);
        }
    for (int i = 0; i < sweep->box_count; i++)
        record_leapfrog(op, sweep->box[i]);
    record_sums(sweep->sums);
    Piece faces[MOST_FACE_PIECES];
    const int count = sweep_face_pieces(sweep, faces);
    for (const Piece *face = faces; face < faces + count; face++)
        record_cells("writes", op->to, face->to, box_of_size(face->size), face->variables,
                     face->value_bytes);
}

static void record_move(const Op *op) {
    for (const Piece *piece = op->pieces; piece < op->pieces + op->count; piece++) {
        const Box box = box_of_size(piece->size);
        const int64_t reach = op->kind == OP_FACES ? radius() : 0;
        record_cells("reads", op->buffers[piece->from_buffer], piece->from, box_grow(box, reach),
                     piece->variables, piece->value_bytes);
        record_cells("writes", op->buffers[piece->to_buffer], piece->to, box, piece->variables,
                     piece->value_bytes);
    }
}

#define USES_OF(id, reads, writes, sums) [id] = {reads, writes, sums},
static const struct { int reads, writes, sums; } USES[] = {FOR_EACH_VECTOR_PASS(USES_OF)};

// A pass that writes covers whole arrays. The others keep to the owned cells, or a stencil's reach.
static void record_vectors(const VectorJob *job) {
    const Layout *layout = &job->layout;
    const Store *store = &layout->store[STORE_MAIN];
    const Box owned = box_of_size(layout->size);
    const bool energy = job->pass == PASS_ENERGY;
    for (int i = 0; i < VECTORS; i++) {
        const bool reads = USES[job->pass].reads >> i & 1;
        if (USES[job->pass].writes >> i & 1)
            record_note("writes", job->vector[i], layout_bytes(layout));
        else if (reads && USES[job->pass].writes)
            record_note("reads", job->vector[i], layout_bytes(layout));
        else if (reads)
            record_cells("reads", job->vector[i], store->view,
                         box_grow(owned, energy && i == VECTOR_NEW ? radius() : 0),
                         layout->variables, layout->value_bytes);
    }
    const View finer = {.stride = {1, job->weights.row, job->weights.plane}};
    const Box finer_box = {.high = {2 * layout->size[0], 2 * layout->size[1], 2 * layout->size[2]}};
    const void *const restricted[] = {job->finer_r, job->finer_product, job->finer_e};
    for (int i = 0; job->pass == PASS_RESTRICT && i < 3; i++)
        record_cells("reads", restricted[i], finer, finer_box, 1, layout->value_bytes);
    if (energy)
        record_weights(job->weights, owned, layout->value_bytes);
    record_sums(USES[job->pass].sums ? job->sums : NULL);
    if (job->decided)
        record_note("reads", job->decided, sizeof *job->decided);
}

static void record_combine(const CombineJob *job) {
    for (int i = 0; i < job->combination.from_count; i++)
        record_note("reads", job->combination.from[i], MAX_SUMS * sizeof(Total));
    for (int i = 0; i < job->combination.to_count; i++)
        record_note("writes", job->combination.to[i], MAX_SUMS * sizeof(Total));
    if (job->sums)
        record_note("writes", job->sums, sizeof *job->sums);
    if (job->scalars)
        record_note("writes", job->scalars, sizeof *job->scalars);
}

static void record_parts(const Op *op) {
    if (op->kind == OP_SWEEP) {
        record_sweep(op);
    } else if (op->kind == OP_VECTORS) {
        record_vectors(op->job);
    } else if (op->kind == OP_COMBINE) {
        record_combine(&op->combine);
    } else if (op->kind == OP_MOVE || op->kind == OP_FACES) {
        record_move(op);
    } else if (op->kind == OP_COPY || op->kind == OP_COPY_KERNEL) {
        record_note("reads", op->from, op->bytes);
        record_note("writes", op->to, op->bytes);
    } else if (op->kind == OP_HANDSHAKE) {
        for (int i = 0; i < op->flags->signal_count; i++)
            record_note("sets", op->flags->signal[i], sizeof(uint32_t));
        for (int i = 0; i < op->flags->wait_count; i++)
            record_note("awaits", op->flags->wait[i], sizeof(uint32_t));
    } else if (op->kind == OP_NCCL) {
        for (const NcclCall *call = op->calls; call < op->calls + op->count; call++)
            record_message(call->send ? "sends" : "receives", call->buffer, call->bytes, call->peer,
                           -1);
    }
}

void record_op(const Op *op) {
    static const char *const names[] = {"sweep",  "move",    "move",      "copy", "copy",
                                        "record", "wait",    "handshake", "nccl", "put",
                                        "quiet",  "vectors", "combine"};
    if (!begin_line(op_landing_pieces(op) ? "land" : names[op->kind]))
        return;
    Dl_info program;
    put("lane", op->lane);
    put("event", (intptr_t)op->event);
    put("ends_exchange", op->ends_exchange);
    put("stream_waits", op->kind == OP_HANDSHAKE && op->flags->without_atomics);
    put("decides", op->combine.scalars != NULL);
    if (op->kind == OP_WAIT && dladdr(op->site, &program))
        put("site", (const char *)op->site - (const char *)program.dli_fbase);
    end_line();
    record_parts(op);
}
