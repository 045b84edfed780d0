#include "io/volume/volume.h"

#include "io/staged_file.h"
#include "util/prose.h"

#include <errno.h>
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

static bool refuse_file(const char *path, Error *error) {
    const char *reason = h5_reason();
    char magic[4] = "";
    FILE *stream = fopen(path, "rb");
    const bool netcdf3 = stream && fread(magic, sizeof magic, 1, stream) == 1 &&
                         !memcmp(magic, "CDF", 3) && magic[3] < ' '; // then comes a version
    if (stream)
        (void)fclose(stream);
    if (netcdf3)
        return error_set(error, STATUS_BAD_INPUT,
                         "%s is a netCDF-3 file, which HDF5 cannot read; convert it to netCDF-4 "
                         "with `nccopy -k nc4 %s NEW.nc`",
                         path, path);
    return error_set(error, STATUS_BAD_INPUT, "%s is not a whole HDF5 file: %s", path, reason);
}

static bool open_file(Volume *volume, Error *error) {
    const char *path = volume->path;
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        return error_set(error, STATUS_BAD_INPUT, "cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return error_set(error, STATUS_BAD_INPUT, "%s is not a file", path);
    h5_start();
    lzf_filter_register();
    const hid_t settings = H5_CHECK(H5Pcreate(H5P_FILE_ACCESS));
    H5_CHECK(H5Pset_sieve_buf_size(settings, 0)); // it would read on into other ranks' cells
    volume->file = H5Fopen(path, H5F_ACC_RDONLY, settings);
    const bool ok = volume->file >= 0 || refuse_file(path, error);
    H5_CHECK(H5Pclose(settings));
    return ok;
}

// NOLINTBEGIN(readability-non-const-parameter): HDF5 fixes the signature
static herr_t note_link(const char *from_file, const char *from_group, const char *file,
                        const char *object, unsigned *flags, hid_t settings, void *target) {
    (void)from_file, (void)from_group, (void)flags, (void)settings;
    snprintf(target, sizeof(Path), "%s:%s", file, object);
    return 0;
}
// NOLINTEND(readability-non-const-parameter)

static bool refuse_dataset(const Volume *volume, hid_t links, const char *target, Error *error) {
    const hid_t object = H5Oopen(volume->file, volume->name, links);
    if (object >= 0) { // a group
        H5_CHECK(H5Oclose(object));
        return refuse_missing(volume, error);
    }
    if (target[0])
        return error_set(error, STATUS_BAD_INPUT,
                         "%s:%s leads through an external link to %s, and cannot be opened there: "
                         "%s",
                         volume->path, volume->name, target, h5_reason());
    if (H5Oexists_by_name(volume->file, volume->name, H5P_DEFAULT) > 0)
        return error_set(error, STATUS_BAD_INPUT,
                         "%s:%s is damaged, or needs a newer HDF5 than this haloapp has",
                         volume->path, volume->name);
    return refuse_missing(volume, error);
}

static bool open_dataset(Volume *volume, Error *error) {
    Path target = {""}; // of the last external link on the way
    const hid_t links = H5_CHECK(H5Pcreate(H5P_DATASET_ACCESS));
    H5_CHECK(H5Pset_elink_cb(links, note_link, target.text));
    // Where a netCDF variable is named like a dimension, the dimension gets the plain name.
    const char *name = volume->name, *last = path_name(name);
    snprintf(volume->stored_name.text, sizeof volume->stored_name, "%.*s_nc4_non_coord_%s",
             (int)(last - name), name, last);
    if (H5Lexists(volume->file, volume->stored_name.text, H5P_DEFAULT) <= 0)
        snprintf(volume->stored_name.text, sizeof volume->stored_name, "%s", name);
    volume->dataset = H5Dopen2(volume->file, volume->stored_name.text, links);
    const bool ok = volume->dataset >= 0 || refuse_dataset(volume, links, target.text, error);
    H5_CHECK(H5Pclose(links));
    return ok;
}

static bool read_shape(Volume *volume, bool labelled, Error *error) {
    Labels *labels = &volume->labels;
    *labels = labels_blank(volume->dataset);
    Error cause;
    if ((labelled && !labels_read(volume->dataset, labels, &cause)) ||
        !labels_order(labels, volume->dimension, &cause))
        return error_set(error, STATUS_BAD_INPUT, "%s:%s %s", volume->path, volume->name,
                         cause.text);

    hsize_t tile[H5S_MAX_RANK];
    const hid_t creation = H5_CHECK(H5Dget_create_plist(volume->dataset));
    const bool chunked = H5Pget_layout(creation) == H5D_CHUNKED;
    if (chunked)
        H5_CHECK(H5Pget_chunk(creation, labels->count, tile));
    H5_CHECK(H5Pclose(creation));
    for (int axis = 0; axis < AXES; axis++) {
        volume->size[axis] = (int64_t)labels->length[volume->dimension[axis]];
        volume->tile[axis] = chunked ? (int64_t)tile[volume->dimension[axis]] : 1;
    }
    return true;
}

bool volume_open(Volume *volume, const char *path, const char *name, bool labelled, Error *error) {
    *volume = (Volume){.path = path, .name = name, .file = -1, .dataset = -1};
    return open_file(volume, error) && open_dataset(volume, error) &&
           read_shape(volume, labelled, error);
}

void volume_close(Volume *volume) {
    labels_close(&volume->labels);
    h5_close(volume->dataset);
    h5_close(volume->file);
}

bool volume_is_reordered(const Volume *volume) {
    const int *dimension = volume->dimension;
    return dimension[AXIS_Z] > dimension[AXIS_Y] || dimension[AXIS_Y] > dimension[AXIS_X];
}

bool volume_has_size(const Volume *volume, const int64_t grid[AXES], Error *error) {
    const int64_t *size = volume->size;
    const Phrase axes = text_format(", whose axes are %s,", labels_text(&volume->labels).text);
    return !memcmp(size, grid, sizeof volume->size) ||
           error_set(error, STATUS_BAD_INPUT,
                     "%s:%s%s has the shape [nz, ny, nx] = [%lld, %lld, %lld], but grid=%lld,%lld,"
                     "%lld needs [%lld, %lld, %lld]",
                     volume->path, volume->name, volume_is_reordered(volume) ? axes.text : "",
                     (long long)size[AXIS_Z], (long long)size[AXIS_Y], (long long)size[AXIS_X],
                     (long long)grid[AXIS_X], (long long)grid[AXIS_Y], (long long)grid[AXIS_Z],
                     (long long)grid[AXIS_Z], (long long)grid[AXIS_Y], (long long)grid[AXIS_X]);
}

// A name that means nothing here, such as "i", must still be the same axis in both.
static bool names_agree(const Volume *volume, const Volume *other, int axis, Error *error) {
    const Label *own = &volume->labels.of[volume->dimension[axis]];
    for (int theirs = 0; theirs < AXES; theirs++)
        if (theirs != axis && own->axis == LABEL_NONE && own->name[0] && volume->size[axis] > 1 &&
            volume->labels.count == other->labels.count &&
            strcmp(own->name, other->labels.of[other->dimension[axis]].name) != 0 &&
            !strcmp(own->name, other->labels.of[other->dimension[theirs]].name))
            return error_set(error, STATUS_BAD_INPUT, "their axes are %s and %s",
                             labels_text(&volume->labels).text, labels_text(&other->labels).text);
    return true;
}

bool volume_lies_on(const Volume *volume, const Volume *other, Error *error) {
    Error cause;
    for (int axis = 0; axis < AXES; axis++)
        if (!names_agree(volume, other, axis, &cause) ||
            !labels_agree(&volume->labels.of[volume->dimension[axis]],
                          &other->labels.of[other->dimension[axis]], volume->size[axis], &cause))
            return error_set(error, STATUS_BAD_INPUT,
                             "the coordinates of %s:%s and %s:%s disagree along %c: %s; put both "
                             "on one grid",
                             volume->path, volume->name, other->path, other->name, "xyz"[axis],
                             cause.text);
    return true;
}

bool volume_inspect(const Volume *volume, Packing *packing, FileVisitor *visit, Error *error) {
    Error cause;
    return (packing_read(volume->dataset, packing, &cause) &&
            labels_check_records(volume->dataset, &volume->labels, &cause) &&
            storage_check(volume->dataset, packing, visit, &cause)) ||
           error_set(error, STATUS_BAD_INPUT, "%s:%s %s", volume->path, volume->name, cause.text);
}

static bool has_only_standard_filters(hid_t dataset) {
    const hid_t creation = H5_CHECK(H5Dget_create_plist(dataset));
    bool standard = true;
    for (unsigned i = 0; i < (unsigned)H5_CHECK(H5Pget_nfilters(creation)); i++)
        standard &= H5_CHECK(H5Pget_filter2(creation, i, NULL, NULL, NULL, 0, NULL, NULL)) <=
                    H5Z_FILTER_FLETCHER32;
    H5_CHECK(H5Pclose(creation));
    return standard;
}

size_t volume_plain_bytes(const Volume *volume) {
    Packing packing;
    Error error;
    if (!packing_read(volume->dataset, &packing, &error) || packing.scaled || !packing.stored.real)
        return 0;
    const size_t bytes = packing.stored.bytes;
    const bool plain = (bytes == sizeof(float) || bytes == sizeof(double)) &&
                       volume->labels.count == AXES && !volume_is_reordered(volume) &&
                       has_only_standard_filters(volume->dataset);
    return plain ? bytes : 0;
}
