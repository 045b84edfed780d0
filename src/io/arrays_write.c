// An array is cut into stretches that follow the file, not the ranks' boxes. In each turn every
// writer gathers one stretch from the ranks that own its cells, and writes it. So a collective
// write covers one unbroken, aligned range of the file, whatever the split.
#include "io/arrays.h"

#include "io/staged_file.h"
#include "util/integers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const Comm *comm;
    const Arrays *arrays;
    const FieldAccess *field;
    const char *path;
    int writers;          // the lowest ranks
    void *stretch, *part; // TRANSFER_BYTES each
} Writer;

enum { STRETCH_BOXES = 2 * AXES - 1 }; // part of a row, rows, planes, rows, part of a row

// Cells that follow each other in the file.
typedef struct {
    int64_t first, cells;
    int box_count;
    Box boxes[STRETCH_BOXES];
} Stretch;

static int64_t index_of(const Array *array, const int64_t cell[AXES]) {
    return (cell[AXIS_Z] * array->size[AXIS_Y] + cell[AXIS_Y]) * array->size[AXIS_X] + cell[AXIS_X];
}

// The largest box that starts at cell `first`, is unbroken in the file, and has at most `cells`.
static Box leading_box(const Array *array, int64_t first, int64_t cells) {
    Box box;
    for (int axis = 0; axis < AXES; axis++) {
        const int64_t size = array->size[axis], low = first % size;
        const int64_t length = larger(1, smaller(size - low, cells));
        box.low[axis] = low;
        box.high[axis] = low + length;
        first /= size;
        cells = length == size ? cells / size : 0;
    }
    return box;
}

static int64_t stretch_cells(const Writer *writer, const Array *array) {
    const int64_t bytes = (int64_t)array_value_bytes(array);
    const int64_t share = divide_up(array_cells(array), writer->writers) * bytes;
    return smaller(round_up(larger(1, share), ALIGNMENT_BYTES), TRANSFER_BYTES) / bytes;
}

static int64_t turns_of(const Writer *writer, const Array *array) {
    return divide_up(array_cells(array), stretch_cells(writer, array) * writer->writers);
}

// Empty past the array's end, and for a rank that does not write.
static Stretch stretch_of(const Writer *writer, const Array *array, int rank, int64_t turn) {
    const int64_t most = stretch_cells(writer, array);
    Stretch stretch = {.first = (turn * writer->writers + rank) * most};
    const int64_t cells =
        rank < writer->writers ? smaller(most, array_cells(array) - stretch.first) : 0;
    while (stretch.cells < cells) {
        const Box box = leading_box(array, stretch.first + stretch.cells, cells - stretch.cells);
        stretch.boxes[stretch.box_count++] = box;
        stretch.cells += box_cells(box);
    }
    return stretch;
}

static void send_part(const Writer *writer, const Array *array, Box part, int to) {
    const size_t bytes = array_value_bytes(array);
    const char *values = writer->part;
    if (array->values) // whole rows, so the part is unbroken there too
        values = (const char *)array->values +
                 (size_t)(index_of(array, part.low) - index_of(array, array->own.low)) * bytes;
    else
        writer->field->read(writer->field, array->variable, part, writer->part);
    // Synchronous, so that no values pile up on a writer before their turn.
    MPI_CHECK(MPI_Ssend(values, (int)(box_cells(part) * (int64_t)bytes), MPI_BYTE, to, 0,
                        writer->comm->mpi));
}

// `owned` has each rank's box of the array.
static Stretch gather_stretch(const Writer *writer, const Array *array, const Box *owned,
                              int64_t turn) {
    const Comm *comm = writer->comm;
    const size_t bytes = array_value_bytes(array);
    const Stretch own = stretch_of(writer, array, comm->rank, turn);
    MPI_Request *receives = allocate((size_t)comm->ranks * STRETCH_BOXES, sizeof(MPI_Request));
    int count = 0;
    for (const Box *box = own.boxes; box < own.boxes + own.box_count; box++) {
        char *values =
            (char *)writer->stretch + (size_t)(index_of(array, box->low) - own.first) * bytes;
        for (int rank = 0; rank < comm->ranks; rank++) {
            const Box part = box_intersect(*box, owned[rank]);
            if (!box_cells(part))
                continue;
            MPI_Datatype type = part_type(*box, X_FASTEST, part, bytes);
            MPI_CHECK(MPI_Irecv(values, 1, type, rank, 0, comm->mpi, &receives[count++]));
            MPI_CHECK(MPI_Type_free(&type));
        }
    }
    for (int i = 0; i < writer->writers; i++) {
        const int rank = (comm->rank + i) % writer->writers; // so that not all wait for one writer
        const Stretch stretch = stretch_of(writer, array, rank, turn);
        for (const Box *box = stretch.boxes; box < stretch.boxes + stretch.box_count; box++) {
            const Box part = box_intersect(*box, array->own);
            if (box_cells(part))
                send_part(writer, array, part, rank);
        }
    }
    for (int i = 0; i < count; i++)
        MPI_CHECK(MPI_Wait(&receives[i], MPI_STATUS_IGNORE));
    free(receives);
    return own;
}

static uint64_t hash_stretch(const Writer *writer, const Array *array, const Stretch *stretch) {
    const size_t bytes = (size_t)stretch->cells * array_value_bytes(array);
    const uint64_t start = splitmix64((uint64_t)stretch->first);
    uint64_t sum = 0, word = 0;
    size_t done = 0;
    for (; done + sizeof word <= bytes; done += sizeof word) {
        memcpy(&word, (const char *)writer->stretch + done, sizeof word);
        sum += splitmix64(word ^ (start + done));
    }
    word = 0;
    memcpy(&word, (const char *)writer->stretch + done, bytes - done);
    return sum + splitmix64(word ^ (start + done));
}

// `file` is negative on a rank that does not write. Adds what this rank wrote to any `hash`.
static void write_array(const Writer *writer, const Array *array, hid_t file, hid_t mode,
                        uint64_t *hash) {
    Box *owned = comm_gather(writer->comm, &array->own, sizeof(Box));
    const hid_t dataset = file < 0 ? -1 : H5_CHECK(H5Dopen2(file, array->path, H5P_DEFAULT));
    for (int64_t turn = 0; turn < turns_of(writer, array); turn++) {
        const Stretch stretch = gather_stretch(writer, array, owned, turn);
        if (dataset < 0)
            continue;
        if (hash)
            *hash += hash_stretch(writer, array, &stretch);
        const H5Selection at = h5_select(dataset, NULL, stretch.boxes, stretch.box_count);
        H5_CHECK(H5Dwrite(dataset, array->type, at.memory, at.file, mode, writer->stretch));
        h5_deselect(at);
    }
    if (dataset >= 0)
        H5_CHECK(H5Dclose(dataset));
    free(owned);
}

static void write_file(const Writer *writer, uint64_t *hash) {
    const hid_t access = H5_CHECK(H5Pcreate(H5P_FILE_ACCESS));
    const hid_t mode = H5_CHECK(H5Pcreate(H5P_DATASET_XFER));
#ifdef H5_HAVE_PARALLEL
    if (writer->writers > 1) {
        H5_CHECK(H5Pset_fapl_mpio(access, writer->comm->mpi, MPI_INFO_NULL));
        H5_CHECK(H5Pset_all_coll_metadata_ops(access, true));
        H5_CHECK(H5Pset_dxpl_mpio(mode, H5FD_MPIO_COLLECTIVE));
    }
#endif
    const bool writes = writer->comm->rank < writer->writers;
    const hid_t file = writes ? H5_CHECK(H5Fopen(writer->path, H5F_ACC_RDWR, access)) : -1;
    for (int i = 0; i < writer->arrays->count; i++)
        write_array(writer, &writer->arrays->array[i], file, mode, hash);
    if (writes)
        H5_CHECK(H5Fclose(file));
    H5_CHECK(H5Pclose(mode));
    H5_CHECK(H5Pclose(access));
}

// MPI-IO reads the text before a colon as a file system type, and Open MPI overruns a buffer of 256
// bytes with a longer path.
static bool mpi_io_can_write(const Comm *comm, const char *path) {
    enum { LONGEST_PATH = 200 };
    return H5_IS_PARALLEL && comm->ranks > 1 && !strchr(path, ':') &&
           strlen(path) <= LONGEST_PATH && !comm_any(comm, access(path, W_OK) != 0);
}

static uint64_t hash_stored(const Writer *writer) {
    const Arrays *arrays = writer->arrays;
    hid_t file = -1; // most ranks have no stretch of a small file
    uint64_t hash = 0;
    for (const Array *array = arrays->array; array < arrays->array + arrays->count; array++) {
        for (int64_t turn = 0; turn < turns_of(writer, array); turn++) {
            const Stretch stretch = stretch_of(writer, array, writer->comm->rank, turn);
            if (stretch.cells) {
                if (file < 0)
                    file = H5_CHECK(H5Fopen(writer->path, H5F_ACC_RDONLY, H5P_DEFAULT));
                const hid_t dataset = H5_CHECK(H5Dopen2(file, array->path, H5P_DEFAULT));
                const H5Selection at = h5_select(dataset, NULL, stretch.boxes, stretch.box_count);
                H5_CHECK(H5Dread(dataset, array->type, at.memory, at.file, H5P_DEFAULT,
                                 writer->stretch));
                h5_deselect(at);
                H5_CHECK(H5Dclose(dataset));
            }
            hash += hash_stretch(writer, array, &stretch);
        }
    }
    h5_close(file);
    return hash;
}

// After a collective write, which Open MPI can report as a success after the disk refused it.
// `written` is this rank's hash, or NULL if the file is not to be read back.
static bool confirm(const Writer *writer, const uint64_t *written, Error *error) {
    const bool flushed =
        path_flush(writer->path) ||
        error_set(error, STATUS_FAILURE, "fsync of %s failed: %s", writer->path, strerror(errno));
    if (!comm_agree(writer->comm, flushed, error))
        return false;
    return !written || !comm_any(writer->comm, hash_stored(writer) != *written) ||
           error_set(error, STATUS_FAILURE,
                     "H5Dwrite reported no error, but the new output does not read back as "
                     "written; the disk is full or failing");
}

// Lustre takes stripes only as a file is made, so MPI-IO must do that for its hints to count.
static bool mpi_io_create(const Comm *comm, const char *path, Error *error) {
    MPI_File file;
    int code = MPI_File_open(comm->mpi, path, MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR,
                             MPI_INFO_NULL, &file);
    if (code == MPI_SUCCESS)
        code = MPI_File_close(&file);
    if (code != MPI_SUCCESS) {
        char reason[MPI_MAX_ERROR_STRING];
        int length = 0;
        MPI_CHECK(MPI_Error_string(code, reason, &length));
        error_set(error, STATUS_FAILURE, "MPI-IO cannot create %s: %s", path, reason);
    }
    return comm_agree(comm, code == MPI_SUCCESS, error);
}

static bool choose_names(SharedFile *file, const Arrays *arrays, const char *path, Error *error) {
    if (!(file->staged = staged_file_name(path, error)))
        return false;
    file->names = *file->staged;
    return staged_file_has_room(file->staged, arrays_bytes(arrays) + METADATA_BYTES, error);
}

bool shared_file_create(SharedFile *file, const Arrays *arrays, const char *path, Error *error) {
    const Comm *comm = arrays->comm;
    if (!comm_agree(comm, comm->rank != 0 || choose_names(file, arrays, path, error), error))
        return false;
    comm_broadcast(comm, 0, &file->names, sizeof file->names);
    file->writers = mpi_io_can_write(comm, file->names.lock) ? comm->ranks : 1;
    if (file->writers > 1)
        return mpi_io_create(comm, file->names.temporary, error);
    return comm_agree(comm, comm->rank != 0 || staged_file_touch(file->staged, error), error);
}

bool arrays_write(const Arrays *arrays, const FieldAccess *field, const SharedFile *file,
                  bool read_back, Error *error) {
    const int writers = file->writers;
    Writer writer = {arrays->comm, arrays, field, file->names.temporary, .writers = writers};
    writer.stretch = allocate(TRANSFER_BYTES, 1);
    writer.part = allocate(TRANSFER_BYTES, 1);
    uint64_t hash = 0, *written = writers > 1 && read_back ? &hash : NULL;
    write_file(&writer, written);
    const bool ok = writers == 1 || confirm(&writer, written, error);
    free(writer.stretch);
    free(writer.part);
    return ok;
}
