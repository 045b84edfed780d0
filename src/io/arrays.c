#include "io/arrays.h"

#include "io/staged_file.h"
#include "util/integers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static size_t array_value_bytes(const Array *array) {
    const size_t bytes = H5Tget_size(array->type);
    if (!bytes)
        fatal("H5Tget_size failed: %s", h5_reason());
    return bytes;
}

void *arrays_add_rows(Arrays *arrays, const char *path, hid_t type, int dimensions, int64_t rows,
                      int64_t columns) {
    int64_t end = 0;
    MPI_CHECK(MPI_Scan(&rows, &end, 1, MPI_INT64_T, MPI_SUM, arrays->comm->mpi));
    Array *array = &arrays->array[arrays->count++];
    *array = (Array){.type = type, .dimensions = dimensions, .size = {columns, 1, 1}};
    snprintf(array->path, sizeof array->path, "%s", path);
    const int row_axis = dimensions - 1;
    array->size[row_axis] = comm_max_count(arrays->comm, end);
    array->own = box_of_size(array->size);
    array->own.low[row_axis] = end - rows;
    array->own.high[row_axis] = end;
    array->values = allocate((size_t)(rows * columns), array_value_bytes(array));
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
        bytes += (double)box_cells(box_of_size(array->size)) * (double)array_value_bytes(array);
    return bytes;
}

// Iterates over a part of an array in chunks of at most TRANSFER_BYTES.
typedef struct {
    const Array *array;
    Box part, box; // all of it, and the current chunk
    int64_t index, count, most_cells;
    size_t offset, bytes; // of the current chunk within the part
} Chunk;

static Chunk chunk_start(const Array *array, Box part) {
    const int64_t most = TRANSFER_BYTES / (int64_t)array_value_bytes(array);
    return (Chunk){.array = array,
                   .part = part,
                   .count = box_cells(part) ? box_chunk_count(part, most) : 0,
                   .most_cells = most};
}

// Past the end, this is false and the chunk is empty.
static bool chunk_next(Chunk *chunk) {
    const bool more = chunk->index < chunk->count;
    chunk->box = more ? box_chunk(chunk->part, chunk->most_cells, chunk->index++) : (Box){0};
    chunk->offset += chunk->bytes;
    chunk->bytes = (size_t)box_cells(chunk->box) * array_value_bytes(chunk->array);
    return more;
}

typedef struct {
    const Comm *comm;
    const Arrays *arrays;
    const FieldAccess *field;
    const char *path;
    void *buffer; // TRANSFER_BYTES
} Writer;

static const void *own_values(const Writer *writer, const Chunk *chunk) {
    if (chunk->array->values)
        return (const char *)chunk->array->values + chunk->offset;
    if (chunk->bytes)
        writer->field->read(writer->field, chunk->array->variable, chunk->box, writer->buffer);
    return writer->buffer;
}

static void write_chunk(hid_t dataset, const Chunk *chunk, hid_t mode, const void *values) {
    const H5Selection at = h5_select(dataset, chunk->box);
    H5_CHECK(H5Dwrite(dataset, chunk->array->type, at.memory, at.file, mode, values));
    h5_deselect(at);
}

static void receive_and_write(const Writer *writer, const Array *array, hid_t file) {
    const hid_t dataset = H5_CHECK(H5Dopen2(file, array->path, H5P_DEFAULT));
    for (Chunk chunk = chunk_start(array, array->own); chunk_next(&chunk);)
        write_chunk(dataset, &chunk, H5P_DEFAULT, own_values(writer, &chunk));
    for (int rank = 1; rank < writer->comm->ranks; rank++) {
        Box part;
        MPI_CHECK(
            MPI_Recv(&part, sizeof part, MPI_BYTE, rank, 0, writer->comm->mpi, MPI_STATUS_IGNORE));
        for (Chunk chunk = chunk_start(array, part); chunk_next(&chunk);) {
            MPI_CHECK(MPI_Recv(writer->buffer, (int)chunk.bytes, MPI_BYTE, rank, 0,
                               writer->comm->mpi, MPI_STATUS_IGNORE));
            write_chunk(dataset, &chunk, H5P_DEFAULT, writer->buffer);
        }
    }
    H5_CHECK(H5Dclose(dataset));
}

static void send_part(const Writer *writer, const Array *array) {
    // Synchronous, so that no values pile up on rank 0 before their turn.
    MPI_CHECK(MPI_Ssend(&array->own, sizeof array->own, MPI_BYTE, 0, 0, writer->comm->mpi));
    for (Chunk chunk = chunk_start(array, array->own); chunk_next(&chunk);)
        MPI_CHECK(MPI_Send(own_values(writer, &chunk), (int)chunk.bytes, MPI_BYTE, 0, 0,
                           writer->comm->mpi));
}

static void write_through_rank_0(const Writer *writer) {
    const Arrays *arrays = writer->arrays;
    if (writer->comm->rank == 0) {
        const hid_t file = H5_CHECK(H5Fopen(writer->path, H5F_ACC_RDWR, H5P_DEFAULT));
        for (int i = 0; i < arrays->count; i++)
            receive_and_write(writer, &arrays->array[i], file);
        H5_CHECK(H5Fclose(file));
    } else {
        for (int i = 0; i < arrays->count; i++)
            send_part(writer, &arrays->array[i]);
    }
}

#ifdef H5_HAVE_PARALLEL
// Every rank must see the file. MPI-IO reads the text before a colon as a file system type, and
// Open MPI overruns a buffer of 256 bytes with a longer path.
static bool mpi_io_can_write(const Writer *writer) {
    const char *path = writer->path;
    enum { LONGEST_PATH = 200 };
    return writer->comm->ranks > 1 && !strchr(path, ':') && strlen(path) <= LONGEST_PATH &&
           !comm_any(writer->comm, access(path, W_OK) != 0);
}

static inline uint64_t hash_row(const char *values, int64_t count, size_t bytes, int64_t first) {
    uint64_t sum = 0;
    for (int64_t i = 0; i < count; i++, values += bytes) {
        uint64_t hash = (uint64_t)(first + i) * 0xD1342543DE82EF95U;
        for (size_t done = 0; done < bytes; done += sizeof hash) {
            uint64_t word = 0;
            memcpy(&word, values + done, bytes - done < sizeof word ? bytes - done : sizeof word);
            hash = splitmix64(hash ^ word);
        }
        sum += hash;
    }
    return sum;
}

// The hashes of an array's chunks add up to the same total, however the array is cut.
static uint64_t hash_chunk(const Chunk *chunk, const char *values) {
    const Box box = chunk->box;
    const int64_t *size = chunk->array->size, width = box_size(box, AXIS_X);
    const size_t bytes = array_value_bytes(chunk->array);
    uint64_t sum = 0;
    for (int64_t z = box.low[AXIS_Z]; z < box.high[AXIS_Z]; z++) {
        for (int64_t y = box.low[AXIS_Y]; y < box.high[AXIS_Y]; y++) {
            const int64_t first = (z * size[AXIS_Y] + y) * size[AXIS_X] + box.low[AXIS_X];
            // Constant sizes make the fields' loops fast.
            sum += bytes == sizeof(double)  ? hash_row(values, width, sizeof(double), first)
                   : bytes == sizeof(float) ? hash_row(values, width, sizeof(float), first)
                                            : hash_row(values, width, bytes, first);
            values += (size_t)width * bytes;
        }
    }
    return sum;
}

// Returns the hash of what this rank wrote.
static uint64_t write_collectively(const Writer *writer) {
    uint64_t hash = 0;
    const hid_t access = H5_CHECK(H5Pcreate(H5P_FILE_ACCESS));
    H5_CHECK(H5Pset_fapl_mpio(access, writer->comm->mpi, MPI_INFO_NULL));
    H5_CHECK(H5Pset_all_coll_metadata_ops(access, true));
    const hid_t mode = H5_CHECK(H5Pcreate(H5P_DATASET_XFER));
    H5_CHECK(H5Pset_dxpl_mpio(mode, H5FD_MPIO_COLLECTIVE));
    const hid_t file = H5_CHECK(H5Fopen(writer->path, H5F_ACC_RDWR, access));

    for (int i = 0; i < writer->arrays->count; i++) {
        const Array *array = &writer->arrays->array[i];
        Chunk chunk = chunk_start(array, array->own);
        const hid_t dataset = H5_CHECK(H5Dopen2(file, array->path, H5P_DEFAULT));
        // A rank with fewer chunks than another takes part in the rest with empty ones.
        for (int64_t left = comm_max_count(writer->comm, chunk.count); left > 0; left--) {
            chunk_next(&chunk);
            const void *values = own_values(writer, &chunk);
            hash += hash_chunk(&chunk, values);
            write_chunk(dataset, &chunk, mode, values);
        }
        H5_CHECK(H5Dclose(dataset));
    }
    H5_CHECK(H5Fclose(file));
    H5_CHECK(H5Pclose(mode));
    H5_CHECK(H5Pclose(access));
    return hash;
}

// The ranks take turns at contiguous pieces of the file, whatever their boxes.
static uint64_t hash_stored(const Writer *writer) {
    const hid_t file = H5_CHECK(H5Fopen(writer->path, H5F_ACC_RDONLY, H5P_DEFAULT));
    uint64_t hash = 0;
    int64_t turn = 0;
    for (int i = 0; i < writer->arrays->count; i++) {
        const Array *array = &writer->arrays->array[i];
        for (Chunk chunk = chunk_start(array, box_of_size(array->size)); chunk_next(&chunk);) {
            if (turn++ % writer->comm->ranks != writer->comm->rank)
                continue;
            const hid_t dataset = H5_CHECK(H5Dopen2(file, array->path, H5P_DEFAULT));
            const H5Selection at = h5_select(dataset, chunk.box);
            H5_CHECK(
                H5Dread(dataset, array->type, at.memory, at.file, H5P_DEFAULT, writer->buffer));
            h5_deselect(at);
            H5_CHECK(H5Dclose(dataset));
            hash += hash_chunk(&chunk, writer->buffer);
        }
    }
    H5_CHECK(H5Fclose(file));
    return hash;
}

// Open MPI's collective write can report success after the disk refused it, so read it all back.
static bool write_and_confirm(const Writer *writer, Error *error) {
    const uint64_t written = write_collectively(writer);
    const bool flushed =
        path_flush(writer->path) ||
        error_set(error, STATUS_FAILURE, "fsync of %s failed: %s", writer->path, strerror(errno));
    if (!comm_agree(writer->comm, flushed, error))
        return false;
    return comm_sum_count(writer->comm, (int64_t)(written - hash_stored(writer))) == 0 ||
           error_set(error, STATUS_FAILURE,
                     "H5Dwrite reported no error, but the new output does not read back as "
                     "written; the disk is full or failing");
}
#endif

static bool write_all(const Writer *writer, Error *error) {
#ifdef H5_HAVE_PARALLEL
    if (mpi_io_can_write(writer))
        return write_and_confirm(writer, error);
#endif
    (void)error;
    write_through_rank_0(writer);
    return true;
}

bool arrays_write(const Arrays *arrays, const FieldAccess *field, const char *path, Error *error) {
    const Writer writer = {arrays->comm, arrays, field, path, allocate(TRANSFER_BYTES, 1)};
    const bool ok = write_all(&writer, error);
    free(writer.buffer);
    return ok;
}
