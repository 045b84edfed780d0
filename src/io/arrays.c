#include "io/arrays.h"

#include "io/staged_file.h"
#include "job.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static size_t value_bytes(const Array *array) {
    const size_t bytes = H5Tget_size(array->type);
    if (!bytes)
        fatal("H5Tget_size failed: %s", h5_reason());
    return bytes;
}

void *arrays_add_rows(Arrays *arrays, const char *path, hid_t type, int dimensions, int64_t rows,
                      int64_t columns) {
    int64_t end = 0;
    MPI_CHECK(MPI_Scan(&rows, &end, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD));
    Array *array = &arrays->array[arrays->count++];
    *array = (Array){.type = type, .dimensions = dimensions, .size = {columns, 1, 1}};
    snprintf(array->path, sizeof array->path, "%s", path);
    const int row_axis = dimensions - 1;
    array->size[row_axis] = job_max_count(end);
    array->own = box_of_size(array->size);
    array->own.low[row_axis] = end - rows;
    array->own.high[row_axis] = end;
    array->values = allocate((size_t)(rows * columns), value_bytes(array));
    return array->values;
}

void arrays_add_field(Arrays *arrays, int variable, Precision precision, const int64_t grid[AXES],
                      Box owned) {
    Array *array = &arrays->array[arrays->count++];
    *array = (Array){.type = H5_CHECK(H5Tcopy(field_type(precision))),
                     .dimensions = AXES,
                     .size = {grid[AXIS_X], grid[AXIS_Y], grid[AXIS_Z]},
                     .own = owned,
                     .variable = variable};
    snprintf(array->path, sizeof array->path, FIELD_PATH, variable);
}

void arrays_free(Arrays *arrays) {
    for (int i = 0; i < arrays->count; i++) {
        H5_CHECK(H5Tclose(arrays->array[i].type));
        free(arrays->array[i].values);
    }
    arrays->count = 0;
}

double arrays_bytes(const Arrays *arrays) {
    double bytes = 0;
    for (const Array *array = arrays->array; array < arrays->array + arrays->count; array++)
        bytes += (double)box_cells(box_of_size(array->size)) * (double)value_bytes(array);
    return bytes;
}

void arrays_create(const Arrays *arrays, hid_t file) {
    for (const Array *array = arrays->array; array < arrays->array + arrays->count; array++)
        H5_CHECK(H5Dclose(
            h5_create_dataset(file, array->path, array->type, array->dimensions, array->size)));
}

// Cuts one rank's part of an array into transfers.
typedef struct {
    const Array *array;
    Box part, box; // all of it, and the current transfer
    int64_t index, count, most_cells;
    size_t offset, bytes; // of the current transfer within the part
} Cursor;

static Cursor cursor_start(const Array *array, Box part) {
    const int64_t most = TRANSFER_BYTES / (int64_t)value_bytes(array);
    return (Cursor){.array = array,
                    .part = part,
                    .count = box_cells(part) ? box_chunk_count(part, most) : 0,
                    .most_cells = most};
}

// Past the end, this is false and the transfer is empty.
static bool cursor_next(Cursor *cursor) {
    const bool more = cursor->index < cursor->count;
    cursor->box = more ? box_chunk(cursor->part, cursor->most_cells, cursor->index++) : (Box){0};
    cursor->offset += cursor->bytes;
    cursor->bytes = (size_t)box_cells(cursor->box) * value_bytes(cursor->array);
    return more;
}

typedef struct {
    const Arrays *arrays;
    const FieldAccess *field;
    const char *path;
    void *buffer; // TRANSFER_BYTES
} Writer;

static const void *own_values(const Writer *writer, const Cursor *cursor) {
    if (cursor->array->values)
        return (const char *)cursor->array->values + cursor->offset;
    if (cursor->bytes)
        writer->field->read(writer->field, cursor->array->variable, cursor->box, writer->buffer);
    return writer->buffer;
}

static void write_transfer(hid_t dataset, const Cursor *cursor, hid_t mode, const void *values) {
    const H5Selection at = h5_select(dataset, cursor->box);
    H5_CHECK(H5Dwrite(dataset, cursor->array->type, at.memory, at.file, mode, values));
    h5_deselect(at);
}

static void receive_and_write(const Writer *writer, const Array *array, hid_t file, MPI_Comm comm) {
    const hid_t dataset = H5_CHECK(H5Dopen2(file, array->path, H5P_DEFAULT));
    for (Cursor cursor = cursor_start(array, array->own); cursor_next(&cursor);)
        write_transfer(dataset, &cursor, H5P_DEFAULT, own_values(writer, &cursor));
    for (int rank = 1; rank < job_ranks(); rank++) {
        Box part;
        MPI_CHECK(MPI_Recv(&part, sizeof part, MPI_BYTE, rank, 0, comm, MPI_STATUS_IGNORE));
        for (Cursor cursor = cursor_start(array, part); cursor_next(&cursor);) {
            MPI_CHECK(MPI_Recv(writer->buffer, (int)cursor.bytes, MPI_BYTE, rank, 0, comm,
                               MPI_STATUS_IGNORE));
            write_transfer(dataset, &cursor, H5P_DEFAULT, writer->buffer);
        }
    }
    H5_CHECK(H5Dclose(dataset));
}

static void send_part(const Writer *writer, const Array *array, MPI_Comm comm) {
    // Synchronous, so that no values pile up on rank 0 before their turn.
    MPI_CHECK(MPI_Ssend(&array->own, sizeof array->own, MPI_BYTE, 0, 0, comm));
    for (Cursor cursor = cursor_start(array, array->own); cursor_next(&cursor);)
        MPI_CHECK(MPI_Send(own_values(writer, &cursor), (int)cursor.bytes, MPI_BYTE, 0, 0, comm));
}

static void write_through_rank_0(const Writer *writer) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_CHECK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    const Arrays *arrays = writer->arrays;
    if (job_rank() == 0) {
        const hid_t file = H5_CHECK(H5Fopen(writer->path, H5F_ACC_RDWR, H5P_DEFAULT));
        for (int i = 0; i < arrays->count; i++)
            receive_and_write(writer, &arrays->array[i], file, comm);
        H5_CHECK(H5Fclose(file));
    } else {
        for (int i = 0; i < arrays->count; i++)
            send_part(writer, &arrays->array[i], comm);
    }
    MPI_CHECK(MPI_Comm_free(&comm));
}

#ifdef H5_HAVE_PARALLEL
// Every rank must see the file. MPI-IO takes what precedes a colon for a file system's name, and
// Open MPI overruns a buffer of 256 bytes with a longer path.
static bool mpi_io_can_write(const char *path) {
    enum { LONGEST_PATH = 200 };
    return job_ranks() > 1 && !strchr(path, ':') && strlen(path) <= LONGEST_PATH &&
           !job_any(access(path, W_OK) != 0);
}

static void write_collectively(const Writer *writer) {
    const hid_t access = H5_CHECK(H5Pcreate(H5P_FILE_ACCESS));
    H5_CHECK(H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL));
    H5_CHECK(H5Pset_all_coll_metadata_ops(access, true));
    const hid_t mode = H5_CHECK(H5Pcreate(H5P_DATASET_XFER));
    H5_CHECK(H5Pset_dxpl_mpio(mode, H5FD_MPIO_COLLECTIVE));
    const hid_t file = H5_CHECK(H5Fopen(writer->path, H5F_ACC_RDWR, access));

    for (int i = 0; i < writer->arrays->count; i++) {
        const Array *array = &writer->arrays->array[i];
        Cursor cursor = cursor_start(array, array->own);
        const hid_t dataset = H5_CHECK(H5Dopen2(file, array->path, H5P_DEFAULT));
        // A rank with fewer transfers than another takes part in the rest with empty ones.
        for (int64_t left = job_max_count(cursor.count); left > 0; left--) {
            cursor_next(&cursor);
            write_transfer(dataset, &cursor, mode, own_values(writer, &cursor));
        }
        H5_CHECK(H5Dclose(dataset));
    }
    H5_CHECK(H5Fclose(file));
    H5_CHECK(H5Pclose(mode));
    H5_CHECK(H5Pclose(access));
}

static bool reads_back(const Writer *writer) {
    const hid_t file = H5_CHECK(H5Fopen(writer->path, H5F_ACC_RDONLY, H5P_DEFAULT));
    void *stored = allocate(TRANSFER_BYTES, 1);
    bool same = true;
    for (int i = 0; i < writer->arrays->count; i++) {
        const Array *array = &writer->arrays->array[i];
        const hid_t dataset = H5_CHECK(H5Dopen2(file, array->path, H5P_DEFAULT));
        for (Cursor cursor = cursor_start(array, array->own); same && cursor_next(&cursor);) {
            const H5Selection at = h5_select(dataset, cursor.box);
            H5_CHECK(H5Dread(dataset, array->type, at.memory, at.file, H5P_DEFAULT, stored));
            h5_deselect(at);
            same = !memcmp(stored, own_values(writer, &cursor), cursor.bytes);
        }
        H5_CHECK(H5Dclose(dataset));
    }
    free(stored);
    H5_CHECK(H5Fclose(file));
    return same;
}

static bool write_and_confirm(const Writer *writer, bool reserved, Error *error) {
    write_collectively(writer);
    const bool flushed =
        path_flush(writer->path) ||
        error_set(error, STATUS_FAILURE, "fsync of %s failed: %s", writer->path, strerror(errno));
    if (!job_agree(flushed, error))
        return false;
    return job_agree(reserved || reads_back(writer) ||
                         error_set(error, STATUS_FAILURE,
                                   "%s does not read back as written; is the disk full?",
                                   writer->path),
                     error);
}
#endif

static bool write_all(const Writer *writer, bool reserved, Error *error) {
#ifdef H5_HAVE_PARALLEL
    if (mpi_io_can_write(writer->path))
        return write_and_confirm(writer, reserved, error);
#endif
    (void)reserved, (void)error;
    write_through_rank_0(writer);
    return true;
}

bool arrays_write(const Arrays *arrays, const FieldAccess *field, const char *path, bool reserved,
                  Error *error) {
    const Writer writer = {arrays, field, path, allocate(TRANSFER_BYTES, 1)};
    const bool ok = write_all(&writer, reserved, error);
    free(writer.buffer);
    return ok;
}
