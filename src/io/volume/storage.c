#include "io/volume/storage.h"

#include "io/staged_file.h"
#include "util/prose.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_NESTED = 8 }; // virtual datasets; more is taken for a circle

// A dataset, and the block of it that will be read.
typedef struct {
    hid_t dataset, creation;
    int dimensions, depth;
    FileVisitor *visit;
    hsize_t shape[H5S_MAX_RANK], first[H5S_MAX_RANK], last[H5S_MAX_RANK];
} Part;

static bool check_part(hid_t dataset, hid_t selection, int depth, FileVisitor *visit,
                       Packing *packing, Error *error);

static Prose cell_name(const Part *part, const hsize_t *cell) {
    int axis = 0;
    while (part->dimensions - axis > AXES && part->shape[axis] == 1)
        axis++;
    Prose name = {0};
    for (; axis < part->dimensions; axis++)
        prose_add(&name, "%s%llu", name.length ? ", " : "", (unsigned long long)cell[axis]);
    return name;
}

static bool never_written(const Part *part, const hsize_t *cell, Error *error) {
    return error_set(error, STATUS_BAD_INPUT, "was never written at [%s]",
                     cell_name(part, cell).text);
}

static bool check_filters(const Part *part, Error *error) {
    const unsigned filters = (unsigned)H5_CHECK(H5Pget_nfilters(part->creation));
    for (unsigned i = 0; i < filters; i++) {
        char name[64] = "";
        const H5Z_filter_t filter = (H5Z_filter_t)H5_CHECK(
            H5Pget_filter2(part->creation, i, NULL, NULL, NULL, sizeof name, name, NULL));
        if (H5Zfilter_avail(filter) <= 0)
            return error_set(error, STATUS_BAD_INPUT,
                             "needs HDF5 filter %d (%s); point HDF5_PLUGIN_PATH at its plugin, or "
                             "save the dataset with gzip",
                             filter, name);
    }
    return true;
}

static bool check_chunks(const Part *part, Error *error) {
    hsize_t size[H5S_MAX_RANK] = {0}, start[H5S_MAX_RANK] = {0}, at[H5S_MAX_RANK] = {0};
    H5_CHECK(H5Pget_chunk(part->creation, part->dimensions, size));
    for (int axis = 0; axis < part->dimensions; axis++)
        at[axis] = start[axis] = part->first[axis] / size[axis] * size[axis];
    for (int axis = 0; axis >= 0;) {
        // For a chunk that is not there, some releases fail and others give 0.
        hsize_t bytes = 0;
        if (H5Dget_chunk_storage_size(part->dataset, at, &bytes) < 0 || !bytes)
            return never_written(part, at, error);
        for (axis = part->dimensions - 1; axis >= 0; axis--) {
            at[axis] += size[axis];
            if (at[axis] <= part->last[axis])
                break;
            at[axis] = start[axis];
        }
    }
    return true;
}

// The folder that HDF5 takes from the environment for such files. Empty if none is set.
static Path prefix_of(hid_t dataset, ssize_t (*get_prefix)(hid_t, char *, size_t)) {
    Path prefix = {""};
    const hid_t access = H5_CHECK(H5Dget_access_plist(dataset));
    H5_CHECK(get_prefix(access, prefix.text, sizeof prefix.text));
    H5_CHECK(H5Pclose(access));
    return prefix;
}

static Path path_in(const char *folder, const char *name) {
    Path path;
    const bool joined = folder[0] && name[0] != '/';
    if (snprintf(path.text, sizeof path.text, "%s%s%s", joined ? folder : "", joined ? "/" : "",
                 name) >= (int)sizeof path.text)
        path.text[0] = '\0'; // no file has so long a path
    return path;
}

// Raw files that hold the cells one after another. HDF5 reads zeros past the end of one.
static bool check_external(const Part *part, unsigned files, Error *error) {
    const hid_t type = H5_CHECK(H5Dget_type(part->dataset));
    hsize_t left = H5Tget_size(type);
    H5_CHECK(H5Tclose(type));
    for (int axis = 0; axis < part->dimensions; axis++)
        left *= part->shape[axis];

    for (unsigned i = 0; i < files && left; i++) {
        char name[PATH_BYTES] = "";
        off_t offset = 0;
        hsize_t bytes = 0;
        H5_CHECK(H5Pget_external(part->creation, i, sizeof name - 1, name, &offset, &bytes));
        bytes = bytes < left ? bytes : left;
        left -= bytes;
        const Path path = path_in(prefix_of(part->dataset, H5Pget_efile_prefix).text, name);
        struct stat status;
        if (stat(path.text, &status) != 0)
            return error_set(error, STATUS_BAD_INPUT, "is stored in %s, which cannot be read: %s",
                             path.text, strerror(errno));
        if ((hsize_t)status.st_size < (hsize_t)offset + bytes)
            return error_set(error, STATUS_BAD_INPUT,
                             "is stored in %s, which is too short: it has %lld of %lld bytes",
                             path.text, (long long)status.st_size,
                             (long long)offset + (long long)bytes);
    }
    return true;
}

static bool check_contiguous(const Part *part, Error *error) {
    const unsigned files = (unsigned)H5_CHECK(H5Pget_external_count(part->creation));
    if (files)
        return check_external(part, files, error);
    return H5Dget_storage_size(part->dataset) > 0 || never_written(part, part->first, error);
}

static Path source_name(const Part *part, size_t mapping,
                        ssize_t (*get_name)(hid_t, size_t, char *, size_t)) {
    Path name = {""};
    H5_CHECK(get_name(part->creation, mapping, name.text, sizeof name.text - 1));
    for (char *percent = name.text; (percent = strstr(percent, "%%")); percent++)
        memmove(percent, percent + 1, strlen(percent)); // it is stored doubled
    return name;
}

// HDF5 has no call that opens a source, so this looks where its H5Dread will, in the same order.
static hid_t open_source_file(hid_t dataset, const char *name) {
    if (!strcmp(name, "."))
        return H5_CHECK(H5Iget_file_id(dataset));
    char own[PATH_BYTES] = "", resolved[PATH_BYTES];
    H5_CHECK(H5Fget_name(dataset, own, sizeof own));
    const char *relative = name[0] == '/' ? path_name(name) : name;
    const Path prefix = prefix_of(dataset, H5Pget_virtual_prefix), none = {""};
    const Path places[] = {
        name[0] == '/' ? path_in("", name) : none,
        prefix.text[0] ? path_in(prefix.text, relative) : none,
        path_in(path_folder(own).text, relative),
        path_in("", relative),
        realpath(own, resolved) ? path_in(path_folder(resolved).text, relative) : none,
    };
    hid_t file = -1;
    for (size_t i = 0; file < 0 && i < COUNT_OF(places); i++)
        file = h5_open_file(places[i].text);
    return file;
}

// NOLINTBEGIN(misc-no-recursion): a source may itself be virtual
static bool check_source(const Part *part, size_t mapping, hid_t source, hssize_t cells,
                         Packing *packing, Error *error) {
    const hid_t selection = H5_CHECK(H5Pget_virtual_srcspace(part->creation, mapping));
    const hid_t space = H5_CHECK(H5Dget_space(source));
    const bool whole = H5Sget_select_type(selection) == H5S_SEL_ALL;
    const bool fits =
        whole ? H5Sget_simple_extent_npoints(space) == cells
              : H5Sget_simple_extent_ndims(space) == H5Sget_simple_extent_ndims(selection);
    Packing own;
    const bool ok =
        (fits || error_set(error, STATUS_BAD_INPUT, "has another shape than it maps")) &&
        packing_read(source, &own, error) &&
        check_part(source, whole ? space : selection, part->depth + 1, part->visit, &own, error) &&
        packing_include(packing, &own, error);
    H5_CHECK(H5Sclose(space));
    H5_CHECK(H5Sclose(selection));
    return ok;
}

static bool check_mapping(const Part *part, size_t mapping, hssize_t cells, Packing *packing,
                          Error *error) {
    const Path path = source_name(part, mapping, H5Pget_virtual_filename),
               name = source_name(part, mapping, H5Pget_virtual_dsetname);
    const hid_t file = open_source_file(part->dataset, path.text);
    const hid_t source = file < 0 ? -1 : H5Dopen2(file, name.text, H5P_DEFAULT);
    Error cause;
    const bool ok = source >= 0
                        ? check_source(part, mapping, source, cells, packing, &cause)
                        : error_set(&cause, STATUS_BAD_INPUT, "%s",
                                    file < 0 ? "is in a file that is missing or cannot be opened"
                                             : "is not in that file");
    h5_close(source);
    h5_close(file);
    return ok || error_set(error, STATUS_BAD_INPUT, "is virtual, and its source %s:%s %s",
                           path.text, name.text, cause.text);
}

// Takes a mapping's cells out of `unmapped`. False if the mapping has no end.
static bool subtract(hid_t unmapped, hid_t mapped, int dimensions) {
    hsize_t start[H5S_MAX_RANK], stride[H5S_MAX_RANK], count[H5S_MAX_RANK], block[H5S_MAX_RANK];
    if (H5Sget_select_type(mapped) == H5S_SEL_ALL) {
        H5_CHECK(H5Sselect_none(unmapped));
    } else if (H5_CHECK(H5Sis_regular_hyperslab(mapped))) {
        H5_CHECK(H5Sget_regular_hyperslab(mapped, start, stride, count, block));
        for (int axis = 0; axis < dimensions; axis++)
            if (count[axis] == H5S_UNLIMITED || block[axis] == H5S_UNLIMITED)
                return false;
        H5_CHECK(H5Sselect_hyperslab(unmapped, H5S_SELECT_NOTB, start, stride, count, block));
    } else {
        const hsize_t blocks = (hsize_t)H5_CHECK(H5Sget_select_hyper_nblocks(mapped));
        for (hsize_t i = 0; i < blocks; i++) {
            hsize_t corners[2 * H5S_MAX_RANK];
            H5_CHECK(H5Sget_select_hyper_blocklist(mapped, i, 1, corners));
            for (int axis = 0; axis < dimensions; axis++)
                count[axis] = corners[dimensions + axis] - corners[axis] + 1;
            H5_CHECK(H5Sselect_hyperslab(unmapped, H5S_SELECT_NOTB, corners, NULL, count, NULL));
        }
    }
    return true;
}

static bool check_virtual(const Part *part, Packing *packing, Error *error) {
    if (part->depth == MOST_NESTED)
        return error_set(error, STATUS_BAD_INPUT, "is virtual too; the sources form a circle");
    hsize_t count[H5S_MAX_RANK], corners[2 * H5S_MAX_RANK];
    for (int axis = 0; axis < part->dimensions; axis++)
        count[axis] = part->last[axis] - part->first[axis] + 1;
    const hid_t unmapped = H5_CHECK(H5Screate_simple(part->dimensions, part->shape, NULL));
    H5_CHECK(H5Sselect_hyperslab(unmapped, H5S_SELECT_SET, part->first, NULL, count, NULL));

    size_t mappings = 0;
    H5_CHECK(H5Pget_virtual_count(part->creation, &mappings));
    bool ok = true;
    for (size_t i = 0; ok && i < mappings; i++) {
        const hid_t mapped = H5_CHECK(H5Pget_virtual_vspace(part->creation, i));
        if (H5Sget_select_type(mapped) != H5S_SEL_NONE)
            ok = subtract(unmapped, mapped, part->dimensions)
                     ? check_mapping(part, i, H5Sget_select_npoints(mapped), packing, error)
                     : error_set(error, STATUS_BAD_INPUT,
                                 "is virtual with an unlimited mapping, whose gaps cannot be "
                                 "found; copy it to an ordinary dataset");
        H5_CHECK(H5Sclose(mapped));
    }
    if (ok && H5_CHECK(H5Sget_select_npoints(unmapped))) {
        H5_CHECK(H5Sget_select_hyper_blocklist(unmapped, 0, 1, corners));
        ok = error_set(error, STATUS_BAD_INPUT, "is virtual, and maps no source to [%s]",
                       cell_name(part, corners).text);
    }
    H5_CHECK(H5Sclose(unmapped));
    return ok;
}

static bool check_layout(const Part *part, Packing *packing, Error *error) {
    for (int axis = 0; axis < part->dimensions; axis++)
        if (part->last[axis] >= part->shape[axis])
            return error_set(error, STATUS_BAD_INPUT, "ends before [%s]",
                             cell_name(part, part->last).text);
    switch (H5_CHECK(H5Pget_layout(part->creation))) {
    case H5D_CHUNKED:
        return check_filters(part, error) && check_chunks(part, error);
    case H5D_VIRTUAL:
        return check_virtual(part, packing, error);
    case H5D_CONTIGUOUS:
        return check_contiguous(part, error);
    default: // compact: the cells are part of the metadata
        return true;
    }
}

static bool check_part(hid_t dataset, hid_t selection, int depth, FileVisitor *visit,
                       Packing *packing, Error *error) {
    if (!H5_CHECK(H5Sget_select_npoints(selection)))
        return true;
    Part part = {dataset, H5_CHECK(H5Dget_create_plist(dataset)), .depth = depth, .visit = visit};
    Path file = {""};
    H5_CHECK(H5Fget_name(dataset, file.text, sizeof file.text));
    if (visit)
        visit(file.text);
    part.dimensions = h5_shape(dataset, part.shape);
    H5_CHECK(H5Sget_select_bounds(selection, part.first, part.last));
    const bool ok = check_layout(&part, packing, error);
    H5_CHECK(H5Pclose(part.creation));
    return ok;
}
// NOLINTEND(misc-no-recursion)

bool storage_check(hid_t dataset, Packing *packing, FileVisitor *visit, Error *error) {
    const hid_t space = H5_CHECK(H5Dget_space(dataset));
    const bool ok = check_part(dataset, space, 0, visit, packing, error);
    H5_CHECK(H5Sclose(space));
    return ok;
}
