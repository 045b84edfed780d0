#include "io/volume.h"

#include "io/arrays.h"
#include "util/prose.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    Prose names;
    int count;
} Listing;

enum { MOST_LISTED = 20 };

static herr_t list_dataset(hid_t root, const char *name, const H5L_info_t *link, void *context) {
    Listing *listing = context;
    const hid_t dataset = link->type == H5L_TYPE_HARD ? H5Dopen2(root, name, H5P_DEFAULT) : -1;
    if (dataset < 0)
        return 0;
    H5_CHECK(H5Dclose(dataset));
    const bool enough = listing->count++ == MOST_LISTED;
    prose_add(&listing->names, "%s%s%s", listing->names.length ? ", " : "", enough ? "" : "/",
              enough ? "..." : name);
    return enough;
}

static bool refuse_missing(const Volume *volume, Error *error) {
    Listing listing = {0};
    if (H5Lvisit(volume->file, H5_INDEX_NAME, H5_ITER_INC, list_dataset, &listing) < 0)
        return error_set(error, STATUS_BAD_INPUT, "cannot find %s in %s: %s", volume->name,
                         volume->path, h5_reason());
    return error_set(error, STATUS_BAD_INPUT, "%s has no dataset %s; it has %s", volume->path,
                     volume->name, listing.count ? listing.names.text : "none at all");
}

static bool read_shape(Volume *volume, Error *error) {
    hsize_t shape[H5S_MAX_RANK];
    const hid_t space = H5_CHECK(H5Dget_space(volume->dataset));
    const int dimensions = (int)H5_CHECK(H5Sget_simple_extent_dims(space, shape, NULL));
    H5_CHECK(H5Sclose(space));
    if (dimensions != AXES)
        return error_set(error, STATUS_BAD_INPUT,
                         "%s:%s has rank %d, and must have 3 dimensions: [nz, ny, nx]",
                         volume->path, volume->name, dimensions);
    for (int axis = 0; axis < AXES; axis++)
        volume->size[axis] = (int64_t)shape[AXES - 1 - axis];
    return true;
}

static bool check_type(const Volume *volume, Error *error) {
    const hid_t type = H5_CHECK(H5Dget_type(volume->dataset));
    const H5T_class_t kind = H5Tget_class(type);
    H5_CHECK(H5Tclose(type));
    // h5py stores booleans as an enumeration.
    return kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM ||
           error_set(error, STATUS_BAD_INPUT, "%s:%s must hold integers or real numbers",
                     volume->path, volume->name);
}

static bool read_storage(Volume *volume, Error *error) {
    const hid_t storage = H5_CHECK(H5Dget_create_plist(volume->dataset));
    hsize_t tile[AXES] = {1, 1, 1};
    if (H5Pget_layout(storage) == H5D_CHUNKED)
        H5_CHECK(H5Pget_chunk(storage, AXES, tile));
    for (int axis = 0; axis < AXES; axis++)
        volume->tile[axis] = (int64_t)tile[AXES - 1 - axis];

    bool ok = true;
    const unsigned filters = (unsigned)H5_CHECK(H5Pget_nfilters(storage));
    for (unsigned i = 0; ok && i < filters; i++) {
        char name[64] = "";
        const H5Z_filter_t filter = (H5Z_filter_t)H5_CHECK(
            H5Pget_filter2(storage, i, NULL, NULL, NULL, sizeof name, name, NULL));
        if (filter == LZF_FILTER)
            lzf_filter_register();
        ok = H5Zfilter_avail(filter) > 0 ||
             error_set(error, STATUS_BAD_INPUT,
                       "%s:%s needs HDF5 filter %d (%s); point HDF5_PLUGIN_PATH at its plugin, or "
                       "save the dataset with gzip",
                       volume->path, volume->name, filter, name);
    }
    H5_CHECK(H5Pclose(storage));
    return ok;
}

bool volume_open(Volume *volume, const char *path, const char *name, Error *error) {
    *volume = (Volume){.path = path, .name = name, .file = -1, .dataset = -1, .tile = {1, 1, 1}};
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        return error_set(error, STATUS_BAD_INPUT, "cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return error_set(error, STATUS_BAD_INPUT, "%s is not a file", path);
    h5_start();
    volume->file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    if (volume->file < 0)
        return error_set(error, STATUS_BAD_INPUT, "%s is not a whole HDF5 file: %s", path,
                         h5_reason());
    volume->dataset = H5Dopen2(volume->file, name, H5P_DEFAULT);
    if (volume->dataset < 0 && H5Oexists_by_name(volume->file, name, H5P_DEFAULT) > 0) {
        const hid_t group = H5Gopen2(volume->file, name, H5P_DEFAULT);
        if (group < 0)
            return error_set(error, STATUS_BAD_INPUT,
                             "%s:%s is damaged, or needs a newer HDF5 than this haloapp has", path,
                             name);
        H5_CHECK(H5Gclose(group));
    }
    if (volume->dataset < 0)
        return refuse_missing(volume, error);
    return read_shape(volume, error) && check_type(volume, error) && read_storage(volume, error);
}

void volume_close(Volume *volume) {
    if (volume->dataset >= 0)
        H5_CHECK(H5Dclose(volume->dataset));
    if (volume->file >= 0)
        H5_CHECK(H5Fclose(volume->file));
}

bool volume_has_size(const Volume *volume, const int64_t grid[AXES], Error *error) {
    const int64_t *size = volume->size;
    return !memcmp(size, grid, sizeof volume->size) ||
           error_set(error, STATUS_BAD_INPUT,
                     "%s:%s has the shape [nz, ny, nx] = [%lld, %lld, %lld], but grid=%lld,%lld,"
                     "%lld needs [%lld, %lld, %lld]",
                     volume->path, volume->name, (long long)size[AXIS_Z], (long long)size[AXIS_Y],
                     (long long)size[AXIS_X], (long long)grid[AXIS_X], (long long)grid[AXIS_Y],
                     (long long)grid[AXIS_Z], (long long)grid[AXIS_Z], (long long)grid[AXIS_Y],
                     (long long)grid[AXIS_X]);
}

static bool read_box(const Volume *volume, Box box, Precision precision, void *values,
                     Error *error) {
    const H5Selection at = h5_select(volume->dataset, box);
    const bool ok = H5Dread(volume->dataset, field_type(precision), at.memory, at.file, H5P_DEFAULT,
                            values) >= 0 ||
                    error_set(error, STATUS_BAD_INPUT, "H5Dread of %s:%s failed: %s", volume->path,
                              volume->name, h5_reason());
    h5_deselect(at);
    return ok;
}

static bool read_own_box(const Volume *volume, const Loader *loader, Error *error) {
    const Box whole = loader->field->owned;
    const Precision precision = loader->config->precision;
    // Whole tiles at a time, so that none is decompressed twice.
    Box tiles;
    for (int axis = 0; axis < AXES; axis++) {
        tiles.low[axis] = whole.low[axis] / volume->tile[axis];
        tiles.high[axis] = divide_up(whole.high[axis], volume->tile[axis]);
    }
    const size_t bytes = precision_bytes(precision);
    const int64_t tile_cells = larger(1, box_cells(box_of_size(volume->tile)));
    const int64_t most_tiles = larger(1, TRANSFER_BYTES / (int64_t)bytes / tile_cells);
    void *values = allocate((size_t)smaller(most_tiles * tile_cells, box_cells(whole)), bytes);

    bool ok = true;
    for (int64_t i = 0; ok && i < box_chunk_count(tiles, most_tiles); i++) {
        Box box = box_chunk(tiles, most_tiles, i);
        for (int axis = 0; axis < AXES; axis++) {
            box.low[axis] *= volume->tile[axis];
            box.high[axis] *= volume->tile[axis];
        }
        box = box_intersect(box, whole);
        ok = read_box(volume, box, precision, values, error) &&
             loader->store(loader, box, values, error);
    }
    free(values);
    return ok;
}

bool volume_load(const char *path, const char *name, Loader loader, Error *error) {
    Volume volume;
    const bool ok = volume_open(&volume, path, name, error) &&
                    volume_has_size(&volume, loader.config->grid, error) &&
                    read_own_box(&volume, &loader, error);
    volume_close(&volume);
    return ok;
}
