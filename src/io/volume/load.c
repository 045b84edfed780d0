// The volume is cut into hyperslabs that follow the file's layout, not the ranks' boxes. Each slab
// is read by one rank and sent to the ranks that own its cells. So every byte is read once, in long
// runs, and every chunk is decompressed once, whatever the split.
#include "io/arrays.h"
#include "io/volume/volume.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// Three buffers of this size are in use at once: a slab, a part of one, and the loader's own.
enum { SLAB_BYTES = TRANSFER_BYTES / 2 };

typedef struct {
    const Volume *volume;
    const Loader *loader;
    const Comm *comm;
    Packing packing;
    Box *owned;     // by each rank
    int axis[AXES]; // the grid's axes in the file's order, the fastest first

    Box tiles;                        // the whole volume, counted in tiles, in the file's order
    int64_t slab_tiles, slabs, turns; // at most, in a slab; in all; and for a rank
    void *slab, *part;

    double largest;    // magnitude that this rank has read
    int64_t first_bad; // the lowest index of a cell that this rank could not take, or INT64_MAX
    Error why_bad;
} Reader;

// A slab is whole tiles, and small enough that every rank gets one.
static void plan_slabs(Reader *reader) {
    const Volume *volume = reader->volume;
    int64_t tile_cells = 1;
    for (int axis = 0; axis < AXES; axis++) {
        int place = 0;
        for (int other = 0; other < AXES; other++)
            place += volume->dimension[other] > volume->dimension[axis];
        reader->axis[place] = axis;
        reader->tiles.high[place] = divide_up(volume->size[axis], volume->tile[axis]);
        tile_cells *= smaller(volume->tile[axis], volume->size[axis]);
    }
    const int64_t share = divide_up(box_cells(reader->tiles), reader->comm->ranks);
    const int64_t room = SLAB_BYTES / (int64_t)sizeof(double) / tile_cells;
    reader->slab_tiles = larger(1, smaller(share, room));
    reader->slabs = box_chunk_count(reader->tiles, reader->slab_tiles);
    reader->turns = divide_up(reader->slabs, reader->comm->ranks);

    const int64_t cells = reader->slab_tiles * tile_cells;
    reader->slab = allocate((size_t)cells, sizeof(double));
    reader->part = allocate((size_t)smaller(cells, box_cells(reader->loader->field->owned)),
                            precision_bytes(reader->loader->config->precision));
}

// A rank's slabs follow each other in the file. In the last turn it may have none.
static Box slab_of(const Reader *reader, int rank, int64_t turn) {
    const int64_t ranks = reader->comm->ranks, index = reader->slabs * rank / ranks + turn;
    if (index >= reader->slabs * (rank + 1) / ranks)
        return (Box){0};
    const Box tiles = box_chunk(reader->tiles, reader->slab_tiles, index);
    Box box;
    for (int place = 0; place < AXES; place++) {
        const int axis = reader->axis[place];
        box.low[axis] = tiles.low[place] * reader->volume->tile[axis];
        box.high[axis] = tiles.high[place] * reader->volume->tile[axis];
    }
    return box_intersect(box, box_of_size(reader->volume->size));
}

// Cells are counted and named in the file's order, as its user would index them.
static void note_bad_cell(Reader *reader, Box slab, int64_t i, const char *what) {
    const Volume *volume = reader->volume;
    long long cell[AXES];
    int64_t index = 0, stride = 1;
    for (int place = 0; place < AXES; place++) {
        const int axis = reader->axis[place];
        cell[place] = slab.low[axis] + i % box_size(slab, axis);
        i /= box_size(slab, axis);
        index += cell[place] * stride;
        stride *= volume->size[axis];
    }
    if (index >= reader->first_bad)
        return;
    reader->first_bad = index;
    error_set(&reader->why_bad, STATUS_BAD_INPUT,
              "%s:%s holds %s at [%lld, %lld, %lld]; every cell must have a %sfinite value",
              volume->path, volume->name, what, cell[2], cell[1], cell[0],
              reader->loader->positive ? "positive, " : "");
}

// In place. Returns `count`, or the index of the first value that is too large.
static int64_t narrow(void *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        const float value = (float)((const double *)values)[i];
        if (isinf(value))
            return i;
        memcpy((float *)values + i, &value, sizeof value);
    }
    return count;
}

static void unpack_slab(Reader *reader, Box slab) {
    Phrase what;
    const int64_t cells = box_cells(slab);
    const int64_t unpacked = packing_unpack(&reader->packing, reader->slab, cells, &what);
    const bool single = reader->loader->config->precision == PRECISION_SINGLE;
    for (int64_t i = 0; single && i < unpacked; i++)
        reader->largest = fmax(reader->largest, fabs(((const double *)reader->slab)[i]));
    const int64_t narrowed = single ? narrow(reader->slab, unpacked) : unpacked;
    if (narrowed < cells)
        note_bad_cell(reader, slab, narrowed,
                      narrowed < unpacked ? "too much for precision=single" : what.text);
    for (int64_t i = 0; reader->loader->positive && i < narrowed; i++) {
        const double value = single ? ((float *)reader->slab)[i] : ((double *)reader->slab)[i];
        if (value <= 0) {
            note_bad_cell(reader, slab, i, text_real(value).text);
            return;
        }
    }
}

static void read_slab(Reader *reader, Box slab) {
    const Volume *volume = reader->volume;
    const bool verbatim = reader->loader->verbatim;
    const hid_t type = verbatim ? field_type(reader->loader->config->precision) : H5T_NATIVE_DOUBLE;
    const H5Selection at = h5_select(volume->dataset, volume->dimension, &slab, 1);
    if (H5Dread(volume->dataset, type, at.memory, at.file, H5P_DEFAULT, reader->slab) < 0) {
        reader->first_bad = -1; // before any cell
        error_set(&reader->why_bad, STATUS_BAD_INPUT, "H5Dread of %s:%s failed: %s", volume->path,
                  volume->name, h5_reason());
    } else if (!verbatim) {
        unpack_slab(reader, slab);
    }
    h5_deselect(at);
}

static void deliver_slabs(const Reader *reader, int64_t turn) {
    const Comm *comm = reader->comm;
    const Box slab = slab_of(reader, comm->rank, turn);
    const size_t bytes = precision_bytes(reader->loader->config->precision);
    MPI_Request *sends = allocate((size_t)comm->ranks, sizeof(MPI_Request));
    int count = 0;
    for (int rank = 0; rank < comm->ranks; rank++) {
        const Box part = box_intersect(slab, reader->owned[rank]);
        if (!box_cells(part))
            continue;
        MPI_Datatype type = part_type(slab, reader->axis, part, bytes); // a slab is as in the file
        MPI_CHECK(MPI_Isend(reader->slab, 1, type, rank, 0, comm->mpi, &sends[count++]));
        MPI_CHECK(MPI_Type_free(&type));
    }
    for (int i = 0; i < comm->ranks; i++) {
        const int rank = (comm->rank + i) % comm->ranks; // so that not all wait for one sender
        const Box part = box_intersect(slab_of(reader, rank, turn), reader->owned[comm->rank]);
        if (!box_cells(part))
            continue;
        MPI_Datatype type = part_type(part, X_FASTEST, part, bytes);
        MPI_CHECK(MPI_Recv(reader->part, 1, type, rank, 0, comm->mpi, MPI_STATUS_IGNORE));
        MPI_CHECK(MPI_Type_free(&type));
        reader->loader->store(reader->loader, part, reader->part);
    }
    for (int i = 0; i < count; i++)
        MPI_CHECK(MPI_Wait(&sends[i], MPI_STATUS_IGNORE));
    free(sends);
}

// Tails may underflow, but not a whole volume. Speeds count by their ratios, and so need all
// digits.
static bool check_not_lost(const Reader *reader, Error *error) {
    const double largest = comm_max(reader->comm, reader->largest);
    return largest == 0 ||
           largest >= (reader->loader->positive ? FLT_MIN / FLT_EPSILON : FLT_TRUE_MIN) ||
           error_set(error, STATUS_BAD_INPUT,
                     "the largest magnitude of %s:%s is %.3g, too little for precision=single; "
                     "use another unit",
                     reader->volume->path, reader->volume->name, largest);
}

// After a bad cell the ranks read on, since a later slab may hold an earlier cell.
static bool read_slabs(Reader *reader, Error *error) {
    const Comm *comm = reader->comm;
    reader->owned = comm_gather(comm, &reader->loader->field->owned, sizeof(Box));
    plan_slabs(reader);
    int64_t first_bad = INT64_MAX;
    for (int64_t turn = 0; turn < reader->turns; turn++) {
        const Box slab = slab_of(reader, comm->rank, turn);
        if (box_cells(slab))
            read_slab(reader, slab);
        first_bad = comm_min_count(comm, reader->first_bad);
        if (first_bad == INT64_MAX)
            deliver_slabs(reader, turn);
    }
    free(reader->owned);
    free(reader->slab);
    free(reader->part);
    if (first_bad == INT64_MAX)
        return check_not_lost(reader, error);
    *error = reader->why_bad;
    return comm_agree(comm, reader->first_bad != first_bad, error);
}

bool volume_load(const char *path, const char *name, Loader loader, Error *error) {
    // A communicator of its own keeps these messages apart from the halos'.
    Comm comm = comm_duplicate(loader.field->comm->mpi);
    Volume volume;
    Reader reader = {&volume, &loader, &comm, .first_bad = INT64_MAX};
    bool ok = volume_open(&volume, path, name, !loader.verbatim, error) &&
              volume_has_size(&volume, loader.config->grid, error) &&
              (comm.rank != 0 || volume_inspect(&volume, &reader.packing, NULL, error));
    ok = comm_agree(&comm, ok, error);
    if (ok) {
        comm_broadcast(&comm, 0, &reader.packing, sizeof reader.packing);
        ok = read_slabs(&reader, error);
    }
    volume_close(&volume);
    comm_free(&comm);
    return ok;
}
